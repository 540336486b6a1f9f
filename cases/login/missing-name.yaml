title: A login that lacks a name is refused for that reason
rules: [7143-11.13.5-d, 7143-11.13.5-a]
each:
  initiator: {key: InitiatorName}
  target: {key: TargetName}
steps:
  - login: {keys: {$key: null}}
  - expect: {pdu: login-response, fields: {status: 0x0200..0x02ff}}
