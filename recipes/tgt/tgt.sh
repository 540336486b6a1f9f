# shellcheck shell=dash disable=SC2154
# tgt, with one disk of 32 MiB. `driver` comes from recipe.yaml, and docs/recipes.md lists the other variables.

do_setup() {
    mkdir -p /var/run/tgtd
    truncate -s 32M /tgt.img
    tgtd --foreground --iscsi "portal=$portal" --iser pool_sz_mb=128 </dev/null >/tgtd.log 2>&1 &

    tries=0
    until admin --mode target --op new --targetname "$target" 2>/dev/null; do
        if [ $((tries += 1)) -ge 300 ] || ! kill -0 $!; then
            cat /tgtd.log >&2
            exit 1
        fi
        sleep 0.1
    done
    admin --mode logicalunit --op new --lun "$lun" --backing-store /tgt.img
    # By default tgt agrees to neither unsolicited data nor digests. iSER has no digests.
    admin --mode target --op update --name InitialR2T --value No
    if [ "$driver" = iscsi ]; then
        for key in HeaderDigest DataDigest; do admin --mode target --op update --name $key --value CRC32C,None; done
    fi
    # Over iSER, tgt admits an initiator only if both its address and its name are listed.
    admin --mode target --op bind --initiator-address "$initiator_address"
    for suffix in "" -1 -2 -3; do
        admin --mode target --op bind --initiator-name "$initiator$suffix"
    done
}

do_version() {
    version=$(tgtd --version)
    echo "tgt $version"
}

admin() {
    tgtadm --lld "$driver" --tid 1 "$@"
}
