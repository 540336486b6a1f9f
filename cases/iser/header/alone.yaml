title: A control header with no PDU behind it does the target no harm
transports: [iser]
rules: [progress-isolation, 7145-10.1.3.3-a]
steps:
  - login: {}
  - iser: {send: {bytes: 10000000 00000000 0000000000000000 00000000 0000000000000000}}
  - pause: {milliseconds: 200}
