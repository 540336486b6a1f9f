title: The marker keys are turned down, and not unknown
rules: [7143-13.25-a]
transports: [tcp]
each:
  declined: {keys: {IFMarker: No, OFMarker: No}}
  wanted: {keys: {IFMarker: Yes, OFMarker: Yes}}
  intervals: {keys: {IFMarker: No, OFMarker: No, IFMarkInt: 1~65535, OFMarkInt: 1~65535}}
steps:
  - login: {keys: $keys}
  - expect: {success: true, or_skip: the target refuses the login}
