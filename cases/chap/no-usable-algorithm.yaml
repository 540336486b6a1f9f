title: With no algorithm in common, authentication fails
rules: [7143-12.1.3-b]
steps:
  - login: {chap: {algorithms: "99"}}
  - expect: {success: false}
