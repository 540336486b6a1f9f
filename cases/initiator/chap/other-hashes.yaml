title: A hash that the initiator offers works
against: initiator
rules: [7143-9.2.1-a]
needs: [mutual-chap]
each:
  sha-1: {number: 6}
  sha-256: {number: 7}
steps:
  - target: {behave: {chap_algorithm: $number, allow_repeats: true}}
  - target: {until: {pdu: login-response, keys: {CHAP_A: $number}, or_skip: the initiator does not offer this hash}}
  - expect: {success: true}
