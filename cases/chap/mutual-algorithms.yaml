title: The target's response is made with the algorithm that it picked
rules: [7143-12.1.3-d]
each:
  sha-1-first: {list: "6,5"}
  sha-256-first: {list: "7,6,5"}
steps:
  - login: {chap: {algorithms: $list, mutual: true}}
  - expect: {keys: {CHAP_R: "*"}, or_skip: the target makes no response}
