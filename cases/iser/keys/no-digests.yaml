title: Digests that are offered are not taken
transports: [iser]
rules: [7145-5.1-d]
steps:
  - login: {keys: {HeaderDigest: "CRC32C,None", DataDigest: "CRC32C,None"}}
  - ping: {bytes: 64}
