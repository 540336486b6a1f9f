title: An echo is cut to the initiator's segment length
rules: [7143-11.19-a, 7143-13.12-a]
transports: [tcp]
steps:
  - login: {keys: {MaxRecvDataSegmentLength: 512}}
  - expect: {any_of: [{keys: {MaxRecvDataSegmentLength: null}}, {keys: {MaxRecvDataSegmentLength: 1024..16777215}}], or_skip: the target takes no longer segments than we do}
  - ping: {bytes: 1024}
  - expect: {success: true, or_skip: the target does not echo so much}
