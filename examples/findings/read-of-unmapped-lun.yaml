title: A read of a LUN that was taken away fails, or returns what was last written
rules:
- data-integrity
transports: [tcp, iser, srp]
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a}
  - write: {on: a, blocks: 1}
  - admin: {action: remove-lun}
  - read: {on: a, blocks: 1}
