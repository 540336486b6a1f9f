title: A reinstatement gets past a LUN reset that waits for a write
needs: [disruptive]
steps:
  - login: {as: a}
  - write: {on: a, blocks: 160, stop_after: unsolicited}
  - tmf: {on: a, function: lun-reset, background: true}
  - pause: {milliseconds: 100}
  - login: {as: b, isid_of: a}
