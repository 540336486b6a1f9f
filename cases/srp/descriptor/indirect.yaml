title: Data moves through each region of an indirect descriptor, in order
transports: [srp]
rules: [srp-desc-a, data-integrity]
each:
  one: {pieces: 1}
  four: {pieces: 4}
  uneven: {pieces: 7}
steps:
  - login: {}
  - srp: {describe: {format: indirect, pieces: $pieces}}
  - write: {blocks: 16}
  - read: {blocks: 16}
  - srp: {describe: {format: direct}}
  - read: {blocks: 16}
