title: A target that does not prove itself is left
against: initiator
rules: [7143-12.1.3-e, 7143-9.2-b]
needs: [mutual-chap]
each:
  wrong: {keys: {CHAP_R: "0x000102030405060708090a0b0c0d0e0f"}}
  absent: {keys: {CHAP_N: null, CHAP_R: null}}
steps:
  - target: {behave: {chap_algorithm: 5, allow_repeats: true}}
  - target: {until: {pdu: login-response, keys: {CHAP_R: "*"}}}
  - target: {alter: {keys: $keys}}
  - target: done
