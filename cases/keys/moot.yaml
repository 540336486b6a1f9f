title: A key that other results make pointless does not fail the login
rules: [7143-6.2-e, 7143-6.2.2-b]
steps:
  - login: {keys: {InitialR2T: Yes, ImmediateData: No, FirstBurstLength: 4096}}
  - expect: {success: true, rule: 7143-6.2.2-b}
