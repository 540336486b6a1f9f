title: SendTargets with an unknown name lists nothing
rules: [7143-C-a]
steps:
  - login: {session: discovery}
  - text: {keys: {SendTargets: "iqn.2026-12.invalid.fabricheck:nowhere"}}
  - expect: {success: true, or_skip: the target does not answer the query}
  - expect: {keys: {TargetName: null}}
