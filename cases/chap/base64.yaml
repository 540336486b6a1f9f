title: Binary values may be written in base64
rules: [7143-12.1.3-f]
each:
  one-way: {mutual: false}
  mutual: {mutual: true}
steps:
  # The plain form comes first, so that a capture shows the secret to be right.
  - login: {chap: {mutual: $mutual}}
  - login: {chap: {base64: true, mutual: $mutual}}
  - expect: {success: true}
