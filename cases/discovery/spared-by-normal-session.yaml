title: A normal login leaves an unnamed discovery session with the same ISID alone
rules: [7143-7.4.2.1-b]
steps:
  - login: {as: unnamed, session: discovery}
  - login: {isid_of: unnamed}
  - expect: {on: unnamed, closed: false}
