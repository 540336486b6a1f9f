title: A refused login leaves the port's channel alone
transports: [srp]
rules: [srp-multi-a]
steps:
  - login: {as: old}
  - srp: {login: {port_of: old, set: {max_iu_length: 0xffffffff}}}
  - expect: {success: false, or_skip: the target takes any IU length}
  - expect: {on: old, closed: false}
