title: An initiator name of 223 bytes is accepted
rules: [7143-4.2.7.1-a]
needs: [other-initiators]
vary: [session]
steps:
  - login:
      keys:
        InitiatorName: "iqn.2026-12.invalid.fabricheck:long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-long-name-lx"
  # An access list may turn the name down, but not its length.
  - expect: {any_of: [{success: true}, {pdu: login-response, fields: {status: 0x0201..0x0203}}]}
  - expect: {success: true, or_skip: the target does not admit this name}
