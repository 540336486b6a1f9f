title: Data moves through a direct descriptor, and stays inside it
transports: [srp]
rules: [srp-desc-a, data-integrity]
each:
  one-block: {blocks: 1}
  large: {blocks: 256}
steps:
  - login: {}
  - write: {blocks: $blocks}
  - read: {blocks: $blocks}
