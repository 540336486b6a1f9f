title: An idle discovery session hears nothing
rules: [7143-7.4.3-a]
needs: [slow]
steps:
  - login: {session: discovery}
  - pause: {milliseconds: 25000}
