title: No more R2Ts are open than was agreed
rules: [7143-13.17-a]
with: {data: solicited}
each:
  one: {most: 1}
  three: {most: 3}
steps:
  - login: {keys: {MaxOutstandingR2T: $most, MaxBurstLength: 1024, FirstBurstLength: 1024}}
  - write: {as: held, blocks: 16, stop_after: r2t}
  - ping: {}
  - resume: {task: held}
  - read: {blocks: 16}
