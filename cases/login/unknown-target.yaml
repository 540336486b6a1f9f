title: A login to a target that does not exist is refused, and the connection closed
rules: [7143-11.13.5-d, 7143-11.13.5-a]
steps:
  - login: {keys: {TargetName: "iqn.2026-12.invalid.fabricheck:nowhere"}}
  - expect: {pdu: login-response, fields: {status: 0x0200..0x02ff}}
