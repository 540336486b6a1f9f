title: An initiator over TCP may say that it wants no RDMA
rules: [progress-service]
transports: [tcp]
steps:
  - login: {keys: {RDMAExtensions: No}}
  - expect: {success: true}
  - read: {}
