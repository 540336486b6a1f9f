title: A session that is still closing is waited for by the login that replaces it
# SCST lost this order in 2009, and the old write overwrote its successor.
transports: [tcp, iser, srp]
rules: [data-fence, progress-login]
vary: [close]
steps:
  - login: {as: old}
  - disk: {hold: all}
  - write: {as: held, blocks: 8}
  - close: {}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - login: {as: new, isid_of: old}
  - disk: {release: true}
  - write: {blocks: 8}
  - read: {blocks: 8}
