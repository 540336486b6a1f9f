title: A key that the target does not know is answered NotUnderstood
rules: [7143-6.2-b]
each:
  private: {key: X-invalid.fabricheck.probe}
  longest-name: {key: X-invalid.fabricheck.a-name-of-the-sixty-three-characters-allow}
  plain: {key: FabricheckProbe}
  other-case: {key: MAXBURSTLENGTH}
steps:
  - login: {keys: {$key: 1}}
  - expect: {}
