title: A discovery session that names the target is replaced like any other
rules: [7143-7.4.2.2-a]
steps:
  - login: {as: old, session: named-discovery}
  - expect: {success: true, or_skip: the target takes no discovery login that names it}
  - login: {as: new, isid_of: old}
  - expect: {on: old, closed: true}
