title: A Login Request that stops short keeps nobody else from logging in
rules: [progress-isolation, progress-login]
needs: [disruptive, slow]
each:
  header: {damage: half-header}
  text: {damage: unfinished}
steps:
  - login: {as: stalled, stop_after: request, damage: $damage}
  - login: {as: other}
