title: Data that moves by RDMA, in each mix with unsolicited data, is right
against: initiator
transports: [iser]
rules: [data-integrity, 7145-7.3.1-a, 7145-6.4-a, 7145-9.2-a, 7145-5.1.3-a]
needs: [writes]
vary: [data]
steps:
  - expect: {success: true}
