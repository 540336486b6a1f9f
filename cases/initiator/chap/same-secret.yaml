title: A target that answers with the initiator's own secret is left
against: initiator
rules: [7143-9.2.1-c]
needs: [mutual-chap]
steps:
  - target: {invite: {same_secret: true}}
  - target: {behave: {allow_repeats: true}}
  - target: {until: {pdu: login-response, keys: {CHAP_R: "*"}, or_skip: the initiator does not go that far with one secret}}
  - target: done
