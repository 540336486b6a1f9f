title: Pings that are sent together all come back
rules: [7143-11.19-a, 7143-11.4.9-a]
steps:
  - login: {}
  - repeat:
      times: 8
      steps:
        - ping: {bytes: 33, set: {immediate: 0}, background: true}
  - resume: {}
