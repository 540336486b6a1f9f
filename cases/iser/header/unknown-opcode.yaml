title: A header with an unassigned opcode ends the connection
transports: [iser]
rules: [7145-10.1.3.3-a]
steps:
  - login: {}
  - iser: {header: {set: {flags: 0xf0}}}
  - ping: {}
  - expect: {closed: true}
