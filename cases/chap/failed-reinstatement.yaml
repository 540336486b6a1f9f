title: A login that fails to authenticate does not end the session that it names
rules: [7143-4.4.3-a]
each:
  wrong-response: {flaw: wrong-response}
  no-response: {flaw: skip-response}
steps:
  - login: {as: owner}
  - login: {isid_of: owner, chap: {flaw: $flaw}}
  - expect: {success: false, rule: 7143-12.1.3-c}
  - expect: {on: owner, closed: false, warn: true}
