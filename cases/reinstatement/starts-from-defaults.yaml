title: The new session inherits none of the old one's results
rules: [7143-4.2.8-a, 7143-13-c]
transports: [tcp]
steps:
  - login: {as: old, keys: {HeaderDigest: "CRC32C,None", DataDigest: "CRC32C,None", MaxRecvDataSegmentLength: 262144}}
  - login: {as: new, isid_of: old, bare: true}
  - ping: {on: new, bytes: 16}
  - expect: {success: true}
  - read: {on: new, blocks: 64}
