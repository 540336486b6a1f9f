title: The new session hears nothing of the old session's commands
rules: [7143-6.3.5-b, 7143-6.3.5-a]
each:
  reads: {reads: true}
  writes: {reads: false}
steps:
  - login: {as: old}
  - load: {reads: $reads, blocks: 32, count: 256, depth: 16, background: true}
  - login: {as: new, isid_of: old}
  - ping: {on: new}
  - read: {on: new}
