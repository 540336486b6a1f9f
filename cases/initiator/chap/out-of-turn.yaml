title: Authentication keys that are missing or wrong for the step end the connection
against: initiator
rules: [7143-9.2-b]
needs: [chap]
each:
  no-challenge: {keys: {CHAP_C: null}}
  no-identifier: {keys: {CHAP_I: null}}
  unoffered-algorithm: {keys: {CHAP_A: 99}}
steps:
  - target: {behave: {allow_repeats: true}}
  - target: {until: {pdu: login-response, keys: {CHAP_C: "*"}}}
  - target: {alter: {keys: $keys}}
  - target: done
