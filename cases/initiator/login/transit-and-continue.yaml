title: A Login Response with both T and C set does not end the login well
against: initiator
rules: [7143-11.12.2-a]
steps:
  - target: {until: {pdu: login-response, fields: {nsg: 3}}}
  - target: {alter: {pdu: login-response, set: {continues: 1}}}
  - target: done
