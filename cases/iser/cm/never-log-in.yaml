title: A connection that never logs in keeps no other login waiting for good
transports: [iser]
rules: [progress-isolation]
needs: [disruptive, slow]
steps:
  - connect: {as: idle}
  - login: {as: other}
  - ping: {on: other}
