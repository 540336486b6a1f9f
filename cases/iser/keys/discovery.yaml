title: A discovery session does not take up RDMAExtensions
transports: [iser]
rules: [7145-5.1-b]
steps:
  - login: {session: discovery}
  - expect: {success: true, or_skip: the target has no discovery over RDMA}
  - text: {keys: {SendTargets: All}}
