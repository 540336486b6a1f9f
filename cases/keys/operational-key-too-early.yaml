title: An operational key in the security stage is not negotiated there
rules: [7143-12-a]
steps:
  - login: {first_keys: {MaxBurstLength: 131072}}
  - expect: {}
