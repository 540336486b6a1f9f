title: A key that the target does not know is answered NotUnderstood
rules: [7143-6.2-b]
each:
  private: {key: X-invalid.fabricheck.probe, outcome: {success: true}}
  longest-name: {key: X-invalid.fabricheck.a-name-of-the-sixty-three-characters-allow, outcome: {success: true}}
  plain: {key: FabricheckProbe, outcome: {success: true, or_skip: the target refuses the login}}
  other-case: {key: MAXBURSTLENGTH, outcome: {success: true, or_skip: the target refuses the login}}
steps:
  - login: {keys: {$key: 1}}
  - expect: $outcome
