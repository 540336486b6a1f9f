title: A key that the target sends twice ends the login
against: initiator
rules: [7143-6.3-h]
each:
  declaration: {keys: {TargetPortalGroupTag: 1}}
  answer: {keys: {ErrorRecoveryLevel: 0, DefaultTime2Wait: 2}}
steps:
  - target: {behave: {operational_stage: true}}
  - target: {until: {pdu: login-response, fields: {nsg: 3}}}
  - target: {alter: {repeat: $keys}}
  - target: done
