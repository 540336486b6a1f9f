title: A target does not answer Yes to RDMAExtensions=No
transports: [iser]
rules: [7145-5.1-a]
steps:
  - login: {keys: {RDMAExtensions: "No", TargetRecvDataSegmentLength: null, InitiatorRecvDataSegmentLength: null}}
  - expect:
      any_of:
        - {success: false}
        - {keys: {RDMAExtensions: "No"}}
        - {keys: {RDMAExtensions: null}}
