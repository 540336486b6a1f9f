title: A Text Request that takes a CmdSN is acknowledged
rules: [7143-4.2.2.1-f, 7143-11.4.9-a]
vary: [session]
steps:
  - login: {}
  - text: {keys: {SendTargets: <target>}, set: {immediate: 0}}
  - expect: {success: true, or_skip: the target answers no such text request in full feature phase}
