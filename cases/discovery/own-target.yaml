title: In a normal session, an empty SendTargets is about that session's target
rules: [7143-C-b]
steps:
  - login: {}
  - text: {keys: {SendTargets: ""}}
  - expect: {success: true, or_skip: the target answers no such text request in full feature phase}
