title: Keys that do not fit the step of the exchange are refused
rules: [7143-9.2-a]
each:
  no-response: {flaw: no-response}
  no-name: {flaw: no-name}
  too-early: {flaw: early-response}
  nothing: {flaw: skip-response}
steps:
  - login: {chap: {flaw: $flaw}}
  - expect: {success: false}
