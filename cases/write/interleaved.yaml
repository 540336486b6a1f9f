title: The data of two writes may be interleaved
rules: [data-integrity, 7143-11.8.4-a]
with: {data: solicited}
steps:
  - login: {}
  - repeat:
      times: 64
      race: true
      steps:
        - write: {as: first, blocks: 16, stop_after: r2t}
        - write: {as: second, block: 16, blocks: 16, background: true}
        - resume: {task: first}
        - resume: {task: second}
        - read: {blocks: 32}
