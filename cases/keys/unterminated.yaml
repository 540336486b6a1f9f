title: Login text without its last NUL gets an answer or a close
rules: [7143-6.1-a]
steps:
  - login: {damage: unterminated}
  - expect: {}
