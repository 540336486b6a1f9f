title: With iSERHelloRequired=Yes, Hello draws HelloReply and the session works
transports: [iser]
rules: [7145-5.1.3-b, 7145-9.3-a]
each:
  one-read: {ird: 1}
  many-reads: {ird: 16}
steps:
  - iser: {connect: {as: only}}
  - iser: {expect: {knows_keys: true, or_skip: the target does not know iSERHelloRequired}}
  - login: {on: only, keys: {iSERHelloRequired: "Yes"}}
  - iser: {hello: {set: {ird: $ird}}}
  - iser: {expect: {hello_reply: accepts}}
  - ping: {}
