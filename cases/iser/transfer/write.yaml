title: Solicited data is fetched by RDMA Read, behind whatever came unasked
transports: [iser]
rules: [7145-7.3.6-a, data-integrity]
vary: [data]
steps:
  - login: {}
  - write: {blocks: 300}
  - read: {blocks: 300}
