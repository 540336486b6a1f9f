title: No write of a lost connection lands after those of the next session
rules: [7143-8.1.4-a, data-fence]
vary: [close]
steps:
  - login: {as: old}
  - load: {blocks: 8, count: 16, background: true}
  - close: {}
  - login: {isid_of: old}
  - write: {blocks: 128}
  - ping: {}
  - read: {blocks: 128}
