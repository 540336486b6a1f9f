title: A key of the login cannot be changed in full feature phase
rules: [7143-13-b]
keep_going: true
steps:
  - login: {keys: {MaxBurstLength: 4096, FirstBurstLength: 4096}}
  - text: {keys: {MaxBurstLength: 65536}}
  - read: {blocks: 64}
