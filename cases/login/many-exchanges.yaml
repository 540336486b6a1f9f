title: A login may take six exchanges
rules: [7143-6.2-i, 7143-11.13.4-a, 7143-11.13.3-a]
steps:
  - login:
      bare: true
      keys_per_request: 1
      keys: {MaxBurstLength: 65536, FirstBurstLength: 8192, ImmediateData: Yes, DefaultTime2Wait: 2}
  - expect: {success: true}
