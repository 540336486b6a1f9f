title: Nothing is written past a read buffer that is too short
transports: [iser]
rules: [7145-7.3.5-a]
steps:
  - login: {}
  - read: {blocks: 2, set: {expected_length: 896}}
  - expect: {}
