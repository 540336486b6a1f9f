title: A command that expects data, but neither reads nor writes, is an error
rules: [7143-7.7-a, 7143-11.3.1-a]
steps:
  - login: {}
  - read: {}
  - read: {set: {read: 0}}
  - expect: {}
