title: A write of any task attribute gets its data, and holds no other up for good
rules: [progress-service, progress-command, data-integrity]
each:
  ordered: {attribute: 2}
  head-of-queue: {attribute: 3}
with: {data: solicited}
steps:
  - login: {}
  - write: {blocks: 8, background: true}
  - write: {as: special, block: 8, blocks: 8, set: {attribute: $attribute}, background: true}
  - write: {block: 16, blocks: 8}
  - resume: {task: special}
  - expect: {success: true, or_skip: the LUN does not take this attribute}
  - resume: {}
  - read: {blocks: 24}
