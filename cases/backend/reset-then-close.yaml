title: A reset that waits for the disk may outlive the connection of either session
transports: [tcp, iser, srp]
rules: [progress-close, progress-login, data-fence]
each:
  victim: {ended: old, left: other}
  issuer: {ended: other, left: old}
steps:
  - login: {as: old}
  - login: {as: other}
  - disk: {hold: writes}
  - write: {on: old, blocks: 8}
  - tmf: {on: other, function: lun-reset}
  - close: {on: $ended, by: rst}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - disk: {release: true}
  - repeat: {times: 8, steps: [{ping: {on: $left}}]}
  - login: {isid_of: other}
  - login: {as: new, isid_of: old}
  - write: {blocks: 8}
  - read: {blocks: 8}
