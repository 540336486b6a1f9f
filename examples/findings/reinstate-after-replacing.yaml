title: Session reinstatement ends a connection that has replaced another
rules:
- 7143-6.3.5-a
keep_going: true
steps:
  - login: {as: a, route: skip-security, keys: {FirstBurstLength: "2048", ImmediateData: Yes, InitialR2T: No, MaxBurstLength: "8192", MaxConnections: "4"}}
  - login: {as: b, replace: a, route: skip-security}
  - login: {as: c, isid_of: a, keys: {DefaultTime2Retain: "20", ErrorRecoveryLevel: "2", FirstBurstLength: "2048", ImmediateData: No, InitialR2T: No, MaxBurstLength: "8192", MaxConnections: "4"}}
  - tmf: {on: b, function: lun-reset}
