title: The 64-byte login, cut short by RDMA CM, is refused with a proper reject
transports: [srp]
rules: [srp-login-b, srp-login-a]
steps:
  - srp: {login: {standard_form: true}}
  - expect: {success: false}
