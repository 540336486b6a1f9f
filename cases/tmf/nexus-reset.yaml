title: A nexus reset ends the session for good
rules: [7144-6.3-a]
keep_going: true
steps:
  - login: {as: old, insist: {iSCSIProtocolLevel: 2}, keys: {DefaultTime2Retain: 20}}
  - tmf: {function: nexus-reset}
  - expect: {success: true, or_skip: the target does not confirm a nexus reset}
  - login: {replace: old}
