title: Login text that is cut inside a pair is joined again
rules: [7143-6.1-c, 7143-6.2-a]
vary: [session]
steps:
  - login: {route: continued}
  - expect: {success: true}
