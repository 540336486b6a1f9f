title: A Hello is answered even if the key was never exchanged
transports: [iser]
rules: [7145-5.1.3-b]
steps:
  - login: {}
  - iser: {hello: {}}
  - iser: {expect: {hello_reply: accepts}}
