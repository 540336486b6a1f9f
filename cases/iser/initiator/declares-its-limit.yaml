title: The initiator declares how many unexpected PDUs it can hold
against: initiator
transports: [iser]
rules: [7145-6.7-a]
steps:
  - expect: {pdu: login-request, keys: {MaxOutstandingUnexpectedPDUs: "*"}}
