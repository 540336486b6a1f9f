title: SendTargets with a name lists that target
rules: [7143-C-a, 7143-C-c]
steps:
  - login: {session: discovery}
  - text: {keys: {SendTargets: <target>}}
  - expect: {success: true, keys: {TargetName: <target>}}
