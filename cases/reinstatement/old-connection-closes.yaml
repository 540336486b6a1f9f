title: A login with a known ISID ends the old session
rules: [7143-6.3.5-a, 7143-4.4.3-a]
vary: [route]
steps:
  - login: {as: old, route: full}
  - login: {as: new, isid_of: old}
  - expect: {on: old, closed: true}
  - ping: {on: new}
