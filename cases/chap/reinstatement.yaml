title: An authenticated login replaces the old session
rules: [7143-6.3.5-a]
needs: [chap]
steps:
  - login: {as: old}
  - login: {as: new, isid_of: old}
  - expect: {on: old, closed: true}
