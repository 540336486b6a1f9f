title: Digests and segment lengths belong to each connection
rules: [7143-4.2.8-a, 7143-13.12-a]
transports: [tcp]
steps:
  - login: {as: first, insist: {MaxConnections: 2}, keys: {HeaderDigest: "CRC32C,None"}}
  - login: {as: second, join: first, keys: {MaxRecvDataSegmentLength: 512}}
  - read: {on: second, blocks: 16}
  - read: {on: first, blocks: 16}
