title: The residual is the difference between the command's length and the expected one
rules: [7143-11.4.5.2-a]
each:
  expects-more: {length: usual+700}
  expects-less: {length: usual-512}
steps:
  - login: {}
  - read: {blocks: 4, set: {expected_length: $length}}
  - expect: {}
