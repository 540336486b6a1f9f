title: A login with a live connection's CID takes its place
rules: [7143-6.3.4-c, 7143-6.3.4-a]
keep_going: true
steps:
  - repeat:
      times: 10
      race: true
      steps:
        - login: {as: old}
        - read: {}
        - login: {as: new, replace: old}
        - read: {on: new}
