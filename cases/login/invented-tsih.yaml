title: A fresh ISID with a TSIH names no session
rules: [7143-6.3.1-b]
vary: [session]
steps:
  - login: {set: {tsih: 0xfabc}, bare: true}
  - expect: {}
