title: Reinstatement ends the old connection and its waiting write
rules: [7143-6.3.5-a, 7143-6.3.5-b]
needs: [writes]
steps:
  - login: {as: old, keys: {InitialR2T: Yes, ImmediateData: No}}
  - write: {on: old, blocks: 8, stop_after: r2t}
  - login: {as: new, isid_of: old}
  - expect: {on: old, closed: true}
  - ping: {on: new}
