title: A redirection with no authentication is followed
against: initiator
rules: [7143-11.13.5-c, 7143-11.13.5-a]
steps:
  - target: {behave: {redirect: 0x0101}}
  - expect: {success: true, warn: true}
