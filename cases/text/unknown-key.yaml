title: An unknown key in full feature phase is answered NotUnderstood
rules: [7143-6.2-b]
steps:
  - login: {}
  - text: {keys: {X-invalid.fabricheck.probe: 1}}
  - expect: {success: true, or_skip: the target answers no such text request in full feature phase}
