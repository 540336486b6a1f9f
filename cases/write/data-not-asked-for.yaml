title: Data that the session's keys forbid is refused
rules: [7143-13.11-b]
with: {data: solicited}
each:
  immediate: {mode: immediate}
  unsolicited: {mode: unsolicited}
steps:
  - login: {}
  - write: {data: $mode}
  - expect: {}
