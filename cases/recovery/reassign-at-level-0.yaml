title: Below level 2, a task cannot be reassigned
rules: [7143-7.2.2-a]
with: {data: solicited}
steps:
  - login: {}
  - write: {as: held, blocks: 8, stop_after: r2t}
  - tmf: {function: task-reassign, task: held}
  - expect: {}
