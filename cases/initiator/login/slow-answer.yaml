title: Nothing more is sent while a Login Request awaits its answer
against: initiator
rules: [7143-6.3-a, 7143-4.2.4-a]
steps:
  - target: {until: {pdu: login-request}}
  - pause: {milliseconds: 200}
  - target: {until: {pdu: login-response, fields: {nsg: 3}}}
  - pause: {milliseconds: 200}
