title: A logout that fails does not bring the connection back into use
against: initiator
rules: [7143-11.14-a, 7143-11.15.3-a, 7143-8.1.3-a]
steps:
  - target: {until: {pdu: logout-response, or_skip: the initiator does not log out}}
  - target: {alter: {pdu: logout-response, set: {response: 3, time2wait: 1, time2retain: 1}}}
