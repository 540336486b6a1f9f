title: After its Logout Response the target ends the RDMA connection
transports: [iser]
rules: [7145-5.2.2-a]
steps:
  - login: {}
  - logout: {}
  - expect: {closed: true}
