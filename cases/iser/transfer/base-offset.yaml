title: By default a write's base offset is that of its first byte, solicited or not
transports: [iser]
rules: [7145-7.3.6-a]
steps:
  - login: {insist: {ImmediateData: "Yes"}, keys: {TaggedBufferForSolicitedDataOnly: "No"}}
  - write: {blocks: 64}
  - read: {blocks: 64}
