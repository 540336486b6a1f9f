title: A disconnect while a write awaits its unsolicited data does not hang the reinstatement
transports: [iser]
rules: [progress-login, 7143-6.3.5-a]
steps:
  - login: {as: old, insist: {InitialR2T: "No", ImmediateData: "No"}}
  - write: {blocks: 8, stop_after: command}
  - close: {}
  - login: {isid_of: old}
  - ping: {}
