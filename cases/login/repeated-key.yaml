title: A key that is sent twice in one login is refused
rules: [7143-6.3-g]
each:
  same-request: {key: MaxBurstLength, later: false}
  later-request: {key: MaxBurstLength, later: true}
  boolean: {key: ImmediateData, later: true}
  list: {key: HeaderDigest, later: false}
  name: {key: InitiatorName, later: false}
steps:
  - login: {twice: {key: $key, later: $later}}
  - expect: {}
