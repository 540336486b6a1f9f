title: The end of one channel leaves its sibling alone
transports: [srp]
rules: [srp-multi-b]
steps:
  - login: {as: first}
  - login: {as: second, join: first}
  - expect: {success: true, or_skip: the target has no multichannel operation}
  - close: {on: first}
  - resume: {}
  - expect: {on: second, closed: false}
