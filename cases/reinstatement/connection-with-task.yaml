title: Below level 2, the tasks of a replaced connection end in silence
rules: [7143-6.3.4-d, 7143-6.3.4-a]
needs: [disruptive]
keep_going: true
with: {data: solicited}
steps:
  - login: {as: old, keys: {MaxConnections: 2}}
  - write: {blocks: 8, stop_after: r2t}
  - login: {as: new, replace: old}
  - expect: {success: true, or_skip: the target does not reinstate a connection}
  - ping: {on: new}
