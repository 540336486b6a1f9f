# A second failure in the middle of recovery has left initiators retrying for ever. Giving up with
# an error is allowed; never ending is not.
title: An initiator whose reconnection is cut short tries again
against: initiator
rules: [progress-recovery, 7143-8.1.3-a]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - close: {by: rst}
  - target: {until: {pdu: login-request, or_skip: the initiator does not log in again}}
  - target: {until: {pdu: login-response, fields: {nsg: 3}}}
  - close: {by: rst}
  - target: {until: {pdu: login-request, or_skip: the initiator gives up after one attempt}}
  - target: {until: {pdu: login-response, fields: {nsg: 3}}}
  - target: {alter: {}}
  - close: {by: rst}
  - target: {until: {pdu: login-request, or_skip: the initiator gives up after two attempts}}
  - expect: {any_of: [{success: true}, {success: false}]}
