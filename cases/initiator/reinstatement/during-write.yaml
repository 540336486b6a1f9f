title: A write that was cut off is sent again under the same ISID
against: initiator
rules: [7143-6.3.5-c, 7143-8.3.1-a]
transports: [tcp]
needs: [writes]
with: {data: solicited}
steps:
  - target: {until: {pdu: data-out}}
  - close: {by: rst}
  - target: {until: {pdu: login-request, or_skip: the initiator does not log in again}}
  - target: {until: {pdu: scsi-command, of: write, or_skip: the initiator does not write again}}
