title: A redirection with no authentication is followed
against: initiator
rules: [7143-11.13.5-c, 7143-11.13.5-a]
steps:
  - target: {behave: {redirect: 0x0101}}
  - expect: {success: true, or_skip: the RFC only recommends following a target that is not authenticated}
