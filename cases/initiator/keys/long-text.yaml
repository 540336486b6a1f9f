title: A login reply of nearly 8192 bytes is accepted
against: initiator
rules: [7143-6.1-b, 7143-6.3-i]
steps:
  - target: {behave: {login_text_length: 8192}}
  - expect: {success: true}
