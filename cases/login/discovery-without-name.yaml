title: A discovery login needs an initiator name too
rules: [7143-11.13.5-d, 7143-11.13.5-a]
steps:
  - login: {session: discovery, keys: {InitiatorName: null}}
  - expect: {pdu: login-response, fields: {status: 0x0200..0x02ff}}
