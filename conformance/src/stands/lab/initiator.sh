# shellcheck shell=dash
# Starts open-iscsi's daemon in the initiator guest.
mkdir -p /etc/iscsi /run/lock /var/lib/iscsi
echo InitiatorName=iqn.2025-01.org.fabricheck:lab-initiator >/etc/iscsi/initiatorname.iscsi
: >/etc/iscsi/iscsid.conf
iscsid </dev/null >/dev/null 2>&1
