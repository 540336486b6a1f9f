title: In a normal session, an empty SendTargets is about that session's target
rules: [7143-C-b]
steps:
  - login: {}
  - text: {keys: {SendTargets: ""}}
  - expect: {success: true, rule: 7143-11.10-b}
  - expect: {keys: {TargetName: "*"}, warn: true}
