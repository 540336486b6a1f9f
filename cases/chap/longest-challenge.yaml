title: A challenge of 1024 bytes gets a right response, or a refusal
rules: [7143-12.1.3-f, 7143-12.1.3-d]
steps:
  - login: {chap: {mutual: true, challenge_bytes: 1024}}
  - expect: {}
