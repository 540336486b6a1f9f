title: A logout that takes a CmdSN is answered too
rules: [7143-11.15-a, 7143-4.2.2.1-f]
steps:
  - login: {}
  - read: {}
  - logout: {set: {immediate: 0}}
