title: An abort that waits for the disk may outlive its connection
# tgt queued the answer on the dead connection in 2014, and never freed the session.
transports: [tcp, iser, srp]
rules: [progress-close, progress-login, data-fence]
vary: [close]
steps:
  - login: {as: old}
  - disk: {hold: all}
  - write: {as: held, blocks: 8}
  - tmf: {as: tmf, function: abort-task, task: held}
  - expect: {}
  - close: {}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - disk: {release: true}
  - login: {as: new, isid_of: old}
  - write: {blocks: 8}
  - read: {blocks: 8}
