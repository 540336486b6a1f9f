title: A discovery login with a known ISID replaces the earlier one
rules: [7143-7.4.2.1-a]
steps:
  - login: {as: old, session: discovery}
  - login: {as: new, session: discovery, isid_of: old}
  - expect: {on: old, closed: true}
