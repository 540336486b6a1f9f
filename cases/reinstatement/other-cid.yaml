title: Session reinstatement does not depend on the CID
rules: [7143-6.3.5-a]
steps:
  - login: {as: old, cid: 3}
  - login: {as: new, isid_of: old, cid: 9}
  - expect: {on: old, closed: true}
