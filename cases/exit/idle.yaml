title: An idle session that loses its connection can be reinstated
rules: [7143-8.1.4-a, 7143-6.3.5-a, progress-close]
vary: [close, session]
steps:
  - login: {as: old}
  - close: {}
  - login: {isid_of: old}
  - logout: {}
