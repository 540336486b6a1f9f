title: The keys that RFC 7143 added are understood
rules: [7143-6.2-c, 7143-13.23-a, 7144-4.1-a]
each:
  task-reporting: {key: TaskReporting, value: "ResponseFence,RFC3720"}
  fast-abort: {key: TaskReporting, value: "FastAbort,ResponseFence,RFC3720"}
  protocol-level-1: {key: iSCSIProtocolLevel, value: 1}
  protocol-level-2: {key: iSCSIProtocolLevel, value: 2}
steps:
  - login: {keys: {$key: $value}}
  - ping: {}
