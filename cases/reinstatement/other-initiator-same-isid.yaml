title: The same ISID under another initiator name is another session
rules: [7143-4.4.3-a]
steps:
  - login: {as: first}
  - login: {as: second, initiator: 1, isid_of: first}
  - expect: {on: first, closed: false}
