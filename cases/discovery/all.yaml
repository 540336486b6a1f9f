title: SendTargets=All lists the target that we can log in to
rules: [7143-C-a, 7143-C-c, 7143-7.4.3-a]
vary: [route]
steps:
  - login: {session: discovery}
  - text: {keys: {SendTargets: All}}
  - expect: {success: true, keys: {TargetName: <target>}}
  - logout: {}
