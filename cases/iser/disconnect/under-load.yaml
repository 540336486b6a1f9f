title: A disconnect with RDMA in flight is answered, and the session can be reinstated
transports: [iser]
rules: [progress-close, progress-login]
each:
  reads: {reads: true}
  writes: {reads: false}
steps:
  - login: {as: old}
  - load: {reads: $reads, blocks: 64, count: 16, background: true}
  - close: {}
  - login: {isid_of: old}
  - read: {}
