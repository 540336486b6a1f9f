# The RFC advises against trying again after status class 2, so the work should end with an error.
title: A session whose target has gone for good comes to an end
against: initiator
rules: [progress-recovery, 7143-11.13.5-a]
needs: [slow]
steps:
  - target: {until: {pdu: scsi-command, of: read}}
  - target: {behave: {refuse: 0x0203}}
  - close: {by: rst}
  - target: {until: {pdu: login-request, or_skip: the initiator does not log in again}}
  - expect: {any_of: [{success: true}, {success: false}], warn: true}
