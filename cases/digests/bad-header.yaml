title: A PDU with a wrong header digest is not acted on
rules: [7143-7.8-a]
transports: [tcp]
with: {digests: header}
keep_going: true
each:
  ping: {step: {ping: {damage: header-digest, background: true}}}
  command: {step: {command: {damage: header-digest, background: true}}}
steps:
  - login: {}
  - $step
  - ping: {}
