title: Read data arrives by RDMA Write, inside the buffer
transports: [iser]
rules: [7145-7.3.5-a, 7145-7.3.2-a, data-integrity]
each:
  one-block: {blocks: 1}
  past-one-burst: {blocks: 1030}
steps:
  - login: {}
  - write: {blocks: $blocks}
  - read: {blocks: $blocks}
