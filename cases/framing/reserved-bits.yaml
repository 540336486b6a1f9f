title: Reserved bits in a request change nothing
rules: [7143-11-b, 7143-11-a]
each:
  ping: {step: {ping: {bytes: 4, damage: reserved-bits}}}
  read: {step: {read: {damage: reserved-bits}}}
  write: {step: {write: {damage: reserved-bits}}}
steps:
  - login: {}
  - $step
  - expect: {success: true}
