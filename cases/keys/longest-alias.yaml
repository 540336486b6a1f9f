title: An alias may be as long as any simple value
rules: [progress-service]
steps:
  - login: {keys: {InitiatorAlias: abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789abcde0123456789}}
  - expect: {success: true}
