title: A single-channel login ends every earlier channel
transports: [srp]
rules: [srp-multi-a]
steps:
  - login: {as: first}
  - login: {as: second, join: first}
  - expect: {success: true, or_skip: the target has no multichannel operation}
  - login: {as: new, isid_of: first}
  - expect: {on: first, closed: true}
  - expect: {on: second, closed: true}
  - ping: {on: new}
