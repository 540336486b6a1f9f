title: By default a write's base offset is that of its first byte, solicited or not
transports: [iser]
rules: [data-integrity, 7145-7.3.6-a]
steps:
  - iser: {connect: {as: only, whole_buffer: true}}
  - login: {on: only, insist: {ImmediateData: "Yes"}, keys: {TaggedBufferForSolicitedDataOnly: null}}
  - write: {blocks: 64}
  - read: {blocks: 64}
