title: MaxRecvDataSegmentLength does not limit an iSER session
transports: [iser]
rules: [7145-6.2-a]
steps:
  - login: {keys: {MaxRecvDataSegmentLength: 512}}
  - read: {blocks: 16}
  - expect: {success: true}
