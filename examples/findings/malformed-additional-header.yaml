title: An additional header that misstates its own length costs no other session
rules: [7143-7.7-a, progress-isolation]
transports: [tcp]
# An immediate command with one word of an extended CDB, whose AHSLength is wrong.
each:
  empty: {bytes: "41800000 01000000 0000000000000000 00007701 00000000 00000001 00000000 00000000000000000000000000000000 00000100"}
  too-long: {bytes: "41800000 01000000 0000000000000000 00007701 00000000 00000001 00000000 00000000000000000000000000000000 ffff0100"}
steps:
  - login: {as: bystander}
  - login: {}
  - send: {bytes: $bytes}
  - pause: {milliseconds: 50}
  - close: {by: rst}
  - login: {}
  - ping: {on: bystander}
  - expect: {success: true, rule: progress-isolation}
