title: A list of targets keeps to a segment length of 512
rules: [7143-C-c, 7143-13.12-a]
transports: [tcp]
steps:
  - login: {session: discovery, keys: {MaxRecvDataSegmentLength: 512}}
  - text: {keys: {SendTargets: All}}
