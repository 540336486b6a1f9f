title: A challenge is understood in either encoding, and at its longest
against: initiator
rules: [7143-12.1.3-f]
needs: [chap]
each:
  base64: {base64: true, bytes: 16}
  odd-length: {base64: false, bytes: 17}
  longest: {base64: false, bytes: 1024}
steps:
  - target: {behave: {base64: $base64, challenge_length: $bytes, allow_repeats: true}}
  - expect: {success: true}
