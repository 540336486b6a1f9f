title: The new session counts from its own CmdSN
rules: [7143-11.12.8-a, 7143-6.3.5-a]
steps:
  - login: {as: old, cmd_sn: 5000}
  - read: {}
  - login: {as: new, isid_of: old, cmd_sn: 7}
  - read: {on: new}
