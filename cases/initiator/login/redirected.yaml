title: A redirection that follows authentication is followed
against: initiator
rules: [7143-11.13.5-c, 7143-11.13.5-a]
needs: [chap]
each:
  temporary: {status: 0x0101}
  permanent: {status: 0x0102}
steps:
  - target: {behave: {redirect: $status, allow_repeats: true}}
  - expect: {success: true}
