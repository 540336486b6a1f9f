title: A Send with Invalidate names the task's own STag
transports: [iser]
rules: [7145-7.3.2-a, data-integrity]
steps:
  - iser: {connect: {as: only, invalidate: true}}
  - iser: {expect: {accept_flags: 0x00..0x3f|0x80..0xbf, or_skip: the target does not invalidate keys}}
  - login: {on: only}
  - write: {blocks: 64}
  - read: {blocks: 64}
  - iser: {expect: {invalidated: true, or_skip: the target does not invalidate keys}}
