title: Data for a write of the old session does not overwrite the new session's
rules: [data-fence, 7143-6.3.5-b]
# The data can only be sent while the old connection is open, and a target may leave it so on just one route.
vary: [route]
each:
  r2t: {keys: {InitialR2T: Yes, ImmediateData: No}, point: r2t}
  unsolicited: {keys: {InitialR2T: No, ImmediateData: No}, point: command}
steps:
  - login: {as: old, route: full, insist: $keys}
  - write: {as: late, blocks: 8, stop_after: $point}
  - login: {as: new, isid_of: old}
  - write: {on: new, blocks: 8}
  - resume: {task: late}
  - expect: {}
  - read: {on: new, blocks: 8}
