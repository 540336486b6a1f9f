title: Sense data is cut to fit the shortest IU
transports: [srp]
rules: [srp-login-f]
steps:
  - srp: {login: {set: {max_iu_length: 64}}}
  - expect: {success: true, or_skip: the target wants longer IUs}
  - command: {cdb: 28 00 ffffffff 00 0001 00, read: 512}
  - expect: {answered: true}
