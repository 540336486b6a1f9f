title: A list is answered with the first value that the target takes
rules: [7143-6.2.1-a, 7143-13.1-a]
transports: [tcp]
keep_going: true
each:
  unknown-first: {value: "Y-invalid.fabricheck.sum,CRC32C,None", outcome: {success: true}}
  none-first: {value: "None,CRC32C", outcome: {success: true}}
  only-crc: {value: CRC32C, outcome: {}}
  only-unknown: {value: Y-invalid.fabricheck.sum, outcome: {}}
steps:
  - login: {keys: {HeaderDigest: $value, DataDigest: $value}}
  - expect: $outcome
  - ping: {bytes: 8}
