title: A refused login does not cancel the timer of one that waits
rules: [progress-isolation, progress-login]
needs: [disruptive, slow]
steps:
  - login: {as: stalled, stop_after: response}
  - login: {as: waiting, stop_after: request}
  - login: {as: refused, keys: {TargetName: "iqn.2026-12.invalid.fabricheck:nowhere"}}
  - expect: {}
  - login: {as: fresh}
