title: The target knows all the keys of RFC 7145
transports: [iser]
rules: [7145-3.3-a]
steps:
  - login:
      keys:
        MaxOutstandingUnexpectedPDUs: 16
        MaxAHSLength: 256
        TaggedBufferForSolicitedDataOnly: "Yes"
        iSERHelloRequired: "No"
  - ping: {}
