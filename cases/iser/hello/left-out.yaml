title: A control PDU in place of the required Hello ends the connection
transports: [iser]
rules: [7145-10.1.3.4-a]
steps:
  - iser: {connect: {as: only}}
  - iser: {expect: {knows_keys: true, or_skip: the target does not know iSERHelloRequired}}
  - login: {on: only, keys: {iSERHelloRequired: "Yes"}}
  - ping: {}
  - expect: {closed: true}
