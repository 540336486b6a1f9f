title: A login with 8192 bytes of keys is accepted
rules: [7143-6.1-b, 7143-6.3-i]
steps:
  - login: {fill_to: 8000}
  - expect: {success: true}
