title: An ORDERED command does not wait for one that was aborted
transports: [tcp, iser]
rules: [progress-command]
steps:
  - login: {}
  - disk: {hold: reads}
  - read: {as: held, blocks: 8}
  - tmf: {as: tmf, function: abort-task, task: held}
  - expect: {}
  - disk: {release: true}
  - expect: {task: tmf, answered: true}
  - read: {set: {attribute: 2}}
  - expect: {answered: true}
