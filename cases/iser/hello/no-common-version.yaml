title: A Hello with no version in common is rejected, and the connection ends
transports: [iser]
rules: [7145-10.1.3.2-a]
steps:
  - iser: {connect: {as: only}}
  - iser: {expect: {knows_keys: true, or_skip: the target does not know iSERHelloRequired}}
  - login: {on: only, keys: {iSERHelloRequired: "Yes"}}
  - iser: {hello: {set: {versions: 0xff}}}
  - iser: {expect: {hello_reply: rejects}}
  - expect: {closed: true}
