title: An idle session hears only well-formed pings, and lives on
rules: [7143-11.19-c, 7143-4.2.6-a]
needs: [slow]
steps:
  - login: {}
  - pause: {milliseconds: 25000}
  - ping: {}
