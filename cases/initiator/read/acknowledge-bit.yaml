title: A request to acknowledge data is ignored at recovery level 0
against: initiator
rules: [7143-11.7.2-b]
transports: [tcp]
steps:
  - target: {until: {pdu: data-in, of: read, fields: {is_final: 1}}}
  - target: {alter: {pdu: data-in, set: {acknowledge: 1, ttt: 5, lun: 0x0001000000000000}}}
