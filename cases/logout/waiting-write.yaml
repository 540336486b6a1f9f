title: A logout ends a write that waits for data
rules: [7143-11.14-b, progress-logout]
each:
  session-r2t: {reason: session, data: solicited, point: r2t}
  connection-r2t: {reason: connection, data: solicited, point: r2t}
  session-unsolicited: {reason: session, data: unsolicited, point: command}
with: {data: $data}
steps:
  - login: {}
  - write: {blocks: 8, stop_after: $point}
  - logout: {reason: $reason}
