title: Immediate data is not used without the target's consent
against: initiator
transports: [srp]
rules: [srp-desc-c]
needs: [writes]
steps:
  - srp: {behave: {no_immediate_data: true}}
  - expect: {success: true, rule: data-integrity}
