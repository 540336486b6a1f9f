title: A control PDU in place of the required Hello ends the connection
transports: [iser]
rules: [7145-10.1.3.4-a]
steps:
  - login: {keys: {iSERHelloRequired: "Yes"}}
  - ping: {}
  - expect: {closed: true}
