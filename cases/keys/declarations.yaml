title: An alias is taken without an answer
rules: [7143-6.2-c]
vary: [session]
steps:
  - login: {keys: {InitiatorAlias: "Prüfstand 7, rack = B"}}
  - logout: {}
