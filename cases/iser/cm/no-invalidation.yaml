title: A target does not invalidate keys for an initiator that declined it
transports: [iser]
rules: [7145-7.3.2-a]
steps:
  - iser: {connect: {as: only, private_data: c0 000000}}
  - login: {on: only}
  - read: {blocks: 8}
  - iser: {expect: {invalidated: false}}
