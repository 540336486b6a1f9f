title: Nothing follows the answer to a logout under load, and the next login works
rules: [7143-11.14-b, progress-logout]
each:
  reads: {reads: true}
  writes: {reads: false}
steps:
  - login: {as: old}
  - load: {reads: $reads, blocks: 8, count: 16, background: true}
  - logout: {}
  - login: {isid_of: old}
  - read: {}
