title: Unsolicited data may come in the shortest segments
transports: [iser]
rules: [progress-command, 7145-6.4-a]
needs: [slow]
steps:
  - login: {insist: {InitialR2T: "No", ImmediateData: "No", TargetRecvDataSegmentLength: 512}}
  - write: {blocks: 4}
