title: An immediate ping and an immediate abort get through while commands wait
rules: [7143-4.2.2.1-e]
keep_going: true
steps:
  - repeat:
      times: 8
      race: true
      steps:
        - login: {}
        - read: {}
        - read: {as: later, set: {cmd_sn: usual+1}, background: true}
        - ping: {background: true}
        - tmf: {function: abort-task, set: {ref_cmd_sn: usual-1}}
        - read: {}
        - resume: {task: later}
