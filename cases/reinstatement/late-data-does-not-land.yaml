title: Data for a write of the old session does not overwrite the new session's
rules: [data-fence, 7143-6.3.5-b]
each:
  r2t: {data: solicited, point: r2t}
  unsolicited: {data: unsolicited, point: command}
with: {data: $data}
steps:
  - login: {as: old}
  - write: {as: late, blocks: 8, stop_after: $point}
  - login: {as: new, isid_of: old}
  - write: {on: new, blocks: 8}
  - resume: {task: late}
  - expect: {}
  - read: {on: new, blocks: 8}
