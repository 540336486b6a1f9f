title: The target picks one of the algorithms on offer
rules: [7143-12.1.3-b]
each:
  unknown-first: {list: "99,5"}
  sha-1-first: {list: "6,5"}
  sha-256-first: {list: "7,6,5"}
steps:
  - login: {chap: {algorithms: $list}}
  - expect: {success: true}
