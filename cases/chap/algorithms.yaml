title: The target picks one of the algorithms on offer, and takes a response made with it
rules: [7143-9.2.1-a, 7143-12.1.3-b]
each:
  unknown-first: {list: "99,5", warn: false}
  sha-1-first: {list: "6,5", warn: true}
  sha-256-first: {list: "7,6,5", warn: true}
steps:
  - login: {chap: {algorithms: $list}}
  # The numbers of SHA-1 and SHA-256 come from IANA's registry, and not from the RFC.
  - expect: {success: true, warn: $warn}
