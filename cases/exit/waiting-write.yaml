title: A connection that ends while a write waits for data is let go
rules: [7143-8.1.4-a, 7143-6.3.5-b, progress-login]
vary: [close]
each:
  r2t: {data: solicited, point: r2t}
  in-a-burst: {data: solicited, point: first-data}
  unsolicited: {data: unsolicited, point: command}
with: {data: $data}
steps:
  - repeat:
      times: 4
      race: true
      steps:
        - login: {as: old}
        - write: {blocks: 1024, stop_after: $point}
        - close: {}
        - login: {isid_of: old}
        - write: {blocks: 8}
        - read: {blocks: 8}
