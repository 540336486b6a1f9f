title: Reinstatement ends the old connection and its waiting write
rules: [7143-6.3.5-a, 7143-6.3.5-b]
each:
  r2t: {data: solicited, point: r2t}
  unsolicited: {data: unsolicited, point: command}
with: {data: $data}
steps:
  - login: {as: old}
  - write: {on: old, blocks: 8, stop_after: $point}
  - login: {as: new, isid_of: old}
  - expect: {on: old, closed: true}
  - ping: {on: new}
