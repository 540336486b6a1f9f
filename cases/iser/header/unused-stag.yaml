title: A read ignores a write STag whose flag is clear
transports: [iser]
rules: [7145-9.2-a, 7145-7.3.5-a]
steps:
  - login: {}
  - write: {blocks: 4}
  - iser: {header: {set: {write_stag: 0xffffffff, write_base: 0xffffffffffffffff}}}
  - read: {blocks: 4}
  - expect: {success: true}
