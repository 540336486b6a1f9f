title: A login gets the IU length that it asks for, or is refused
transports: [srp]
rules: [srp-login-c]
each:
  least: {length: 64}
  one-page: {length: 4096}
  too-short: {length: 16}
steps:
  - srp: {login: {set: {max_iu_length: $length}}}
  - expect: {}
