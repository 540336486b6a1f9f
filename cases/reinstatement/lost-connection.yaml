title: A lost connection is replaced or refused, but not left unanswered
rules: [7143-6.3.4-a, 7143-8.3.2-a]
vary: [close]
keep_going: true
steps:
  - repeat:
      times: 6
      race: true
      steps:
        - login: {as: old}
        - close: {}
        - login: {as: new, replace: old}
        - ping: {on: new}
