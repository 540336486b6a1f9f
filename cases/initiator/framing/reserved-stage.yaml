title: A Login Response that leads to the reserved stage 2 ends the login
against: initiator
rules: [7143-11-c, 7143-6.3-c]
steps:
  - target: {until: {pdu: login-response, fields: {nsg: 3}}}
  - target: {alter: {pdu: login-response, set: {nsg: 2}}}
  - target: done
