title: An initiator may have a name of the EUI or NAA form, or one beyond ASCII
rules: [progress-service]
needs: [other-initiators]
each:
  eui: {name: eui.02fab1c4ec000001}
  naa: {name: naa.3fab1c4ec0000001}
  accented: {name: "iqn.2026-12.invalid.fabricheck:prüfstand"}
steps:
  - login: {keys: {InitiatorName: $name}}
  - expect: {any_of: [{success: true}, {pdu: login-response, fields: {status: 0x0201..0x0203}}], warn: true}
  - expect: {success: true, or_skip: the target does not admit this name}
