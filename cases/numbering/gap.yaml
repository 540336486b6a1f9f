title: A command waits for the one before it
rules: [7143-4.2.2.1-b]
keep_going: true
steps:
  - repeat:
      times: 8
      race: true
      steps:
        - login: {}
        - read: {}
        - read: {as: later, set: {cmd_sn: usual+1}, background: true}
        - ping: {}
        - read: {}
        - resume: {task: later}
