title: A request without the F bit gets a response without it, and a transfer tag
rules: [7143-11.11.1-a]
vary: [session]
keep_going: true
steps:
  - login: {}
  - text: {as: open, keys: {SendTargets: <target>}, unfinished: true}
  - expect: {pdu: text-response, or_skip: the target answers no such text request in full feature phase}
  - resume: {task: open}
