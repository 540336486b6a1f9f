title: Commands on two connections run in the order of their CmdSN
rules: [7143-4.2.2.1-b]
steps:
  - login: {as: first, insist: {MaxConnections: 2}}
  - login: {as: second, join: first}
  - read: {on: first}
  - read: {on: second, as: later, set: {cmd_sn: usual+1}, background: true}
  - ping: {on: second}
  - read: {on: first}
  - resume: {task: later}
