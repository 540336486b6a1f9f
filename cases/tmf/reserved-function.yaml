title: A function with a reserved code is not carried out
rules: [7143-11-c, 7143-11.5.1-a]
steps:
  - login: {}
  # A close is a fair answer only from a target that answers other functions.
  - tmf: {function: abort-task}
  - expect: {}
  - tmf: {set: {function: 100}}
  - expect: {}
