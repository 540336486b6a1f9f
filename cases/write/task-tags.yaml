title: Data finds its write under any task tag
rules: [progress-service, progress-command]
each:
  zero: {tag: 0}
  highest: {tag: 0xfffffffe}
with: {data: solicited}
steps:
  - login: {}
  - write: {blocks: 8, set: {itt: $tag}}
  - expect: {success: true}
