title: Small writes at full window keep flowing through a short target queue
rules: [progress-command, host-hung-task]
against: pair
needs: [cable, slow]
steps:
  - fault: {queue-depth: 16}
  - login: {}
  - load: {count: 32768}
  - logout: {}
