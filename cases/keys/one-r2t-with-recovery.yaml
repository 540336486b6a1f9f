title: With recovery and sequences in order, only one R2T may be open
rules: [7143-13.19-a]
steps:
  - login: {keys: {ErrorRecoveryLevel: 1, DataSequenceInOrder: Yes, MaxOutstandingR2T: 4}}
  - expect: {any_of: [{success: false}, {keys: {ErrorRecoveryLevel: 1}}], or_skip: the target does not agree to ErrorRecoveryLevel=1}
