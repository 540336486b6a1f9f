title: Keys that only a target may send are not taken from an initiator
rules: [7143-13-b]
each:
  alias: {key: TargetAlias, value: borrowed}
  group: {key: TargetPortalGroupTag, value: 77}
  send-targets: {key: SendTargets, value: All}
steps:
  - login: {keys: {$key: $value}}
  - expect: {}
