title: One session can be reinstated again and again
rules: [7143-6.3.5-a, progress-login]
steps:
  - login: {as: current}
  - repeat:
      times: 5
      steps:
        - login: {as: current, isid_of: current}
  - ping: {}
