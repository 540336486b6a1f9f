title: An initiator may ask to leave the security stage in a request after its response
rules: [7143-9.2.1-a]
needs: [chap]
steps:
  # The plain form comes first, so that a capture shows the secret to be right.
  - login: {}
  - login: {route: lingering}
  # The RFC neither shows nor forbids an exchange between the last step of CHAP and the transit.
  - expect: {success: true, warn: true}
