title: Login text that is cut in the middle of pairs is put together
against: initiator
rules: [7143-6.1-c, 7143-6.2-a]
each:
  in-two: {bytes: 150}
  in-many: {bytes: 61}
steps:
  - target: {behave: {text_piece: $bytes, allow_repeats: true}}
  - target: {until: {pdu: login-response, fields: {continues: 1}, or_skip: the initiator offers too few keys for so long an answer}}
  - expect: {success: true}
