title: Nothing follows a Logout Request, and the connection is closed after the answer
against: initiator
rules: [7143-11.14-a, 7143-11.14-d]
steps:
  - target: {until: {pdu: logout-request, or_skip: the initiator does not log out}}
  - pause: {milliseconds: 200}
