title: A write that is offered more data than it needs reports the rest
rules: [7143-11.4.5.2-a]
with: {data: solicited}
steps:
  - login: {}
  - write: {blocks: 2, set: {cdb: usual-0x100000000000000}}
  - expect: {}
