title: A connection may end in the middle of a text exchange
rules: [7143-8.1.4-a, progress-close]
vary: [close]
steps:
  - repeat:
      times: 6
      race: true
      steps:
        - login: {as: old, session: discovery}
        - text: {keys: {SendTargets: All}, unfinished: true, background: true}
        - close: {}
        - login: {isid_of: old, session: discovery}
