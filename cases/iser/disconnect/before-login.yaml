title: A disconnect before any login is answered
transports: [iser]
rules: [progress-close, progress-isolation]
needs: [disruptive, slow]
steps:
  - connect: {}
  - close: {}
