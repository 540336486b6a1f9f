# The crate gives up unless the target answers with just these values, so they are ones that ours agrees to.
login:
  identity: {SessionType: Normal, InitiatorName: "iqn.2026-12.invalid.fabricheck:crate", InitiatorAlias: crate, TargetName: "", IsX86: No}
  auth: {AuthMethod: None}
  integrity: {HeaderDigest: None, DataDigest: None}
  flow: {MaxRecvDataSegmentLength: 65536, MaxBurstLength: 262144, FirstBurstLength: 65536}
  write_flow: {InitialR2T: Yes, ImmediateData: No, MaxOutstandingR2T: 1}
  ordering: {DataPDUInOrder: Yes, DataSequenceInOrder: Yes}
  recovery: {ErrorRecoveryLevel: 0}
  timers: {DefaultTime2Wait: 2, DefaultTime2Retain: 0}
  limits: {MaxConnections: 1}
  extensions: {}
  transport: {TargetAddress: "", TargetPortalGroupTag: 1}
runtime: {MaxSessions: 1, TimeoutConnection: 20}
