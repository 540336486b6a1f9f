title: A session that is still closing, with commands open, can be reinstated
rules: [7143-6.3.5-a, progress-login]
vary: [close]
steps:
  - login: {as: current}
  - repeat:
      times: 3
      steps:
        - load: {reads: true, blocks: 128, count: 4, background: true}
        - close: {}
        - login: {as: current, isid_of: current}
  - ping: {}
