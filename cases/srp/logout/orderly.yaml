title: A logout and a disconnect are followed by the target's own, and the port can come back
transports: [srp]
rules: [progress-close, srp-multi-a]
steps:
  - login: {as: old}
  - ping: {}
  - logout: {}
  - login: {isid_of: old}
  - ping: {}
