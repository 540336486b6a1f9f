title: A target that does nothing unusual gets a clean conversation, and the data is right
against: initiator
transports: [srp]
rules: [data-integrity, srp-login-a, srp-login-f, srp-cmd-a, srp-desc-b, srp-desc-c]
needs: [writes]
steps:
  - expect: {success: true}
