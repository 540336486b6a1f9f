title: A response made from the target's own secret is refused
rules: [7143-9.2.1-c]
steps:
  - login: {chap: {mutual: true, flaw: target-secret}}
  - expect: {success: false}
