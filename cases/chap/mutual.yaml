title: A target that is challenged proves its own secret
rules: [7143-9.2.1-a, 7143-12.1.3-d, 7143-9.2.1-d]
each:
  short: {bytes: 8}
  usual: {bytes: 16}
  long: {bytes: 255}
steps:
  - login: {chap: {mutual: true, challenge_bytes: $bytes}}
  - expect: {success: true, keys: {CHAP_R: "*"}}
