title: A discovery login leaves a normal session with the same ISID alone
rules: [7143-7.4.2.1-b]
steps:
  - login: {as: normal}
  - login: {session: discovery, isid_of: normal}
  - expect: {on: normal, closed: false}
