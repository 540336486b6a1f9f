title: The target declares how many unexpected PDUs it can hold
transports: [iser]
rules: [7145-6.7-a]
steps:
  - login: {}
  - expect: {keys: {MaxOutstandingUnexpectedPDUs: "*"}}
