title: What a closing session uses can be removed while it waits for the disk
transports: [tcp, iser, srp]
rules: [progress-administrator, progress-login]
each:
  lun: {part: lun}
  acl: {part: acl}
  portal-group: {part: portal-group}
steps:
  - login: {as: old}
  - disk: {hold: all}
  - write: {as: held, blocks: 8}
  - close: {by: rst}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - admin: {action: remove-$part}
  - disk: {release: true}
  - admin: {action: add-$part}
  - login: {as: new, isid_of: old}
  - write: {blocks: 8}
  - read: {blocks: 8}
