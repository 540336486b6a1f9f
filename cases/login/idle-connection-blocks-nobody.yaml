title: A connection that sends nothing keeps nobody else from logging in
rules: [progress-isolation, progress-login]
needs: [disruptive, slow]
steps:
  - connect: {as: idle}
  - login: {as: other}
