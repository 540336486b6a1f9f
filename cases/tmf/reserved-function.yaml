title: A function with a reserved code is not carried out
rules: [7143-11-c, 7143-11.5.1-a]
steps:
  - login: {}
  - tmf: {set: {function: 100}}
  - expect: {}
