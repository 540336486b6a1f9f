title: The tag of a command whose response is slow is not used again
against: initiator
rules: [7143-11.2.1.8-a, 7143-4.2.5.1-a, 7143-6.3.3-b]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - pause: {milliseconds: 200}
