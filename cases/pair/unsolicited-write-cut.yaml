title: A write that still awaits its unsolicited data does not hold up the close
rules: [progress-recovery, host-hung-task]
against: pair
needs: [cable]
steps:
  - login: {keys: {InitialR2T: "No", ImmediateData: "No"}}
  - cut: {before: data-out, milliseconds: 5000}
  - write: {blocks: 8}
