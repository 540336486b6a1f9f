title: A disconnect right behind the Logout Request is answered
transports: [iser]
rules: [progress-close]
steps:
  - login: {}
  - logout: {background: true}
  - close: {}
