title: ISIDs that differ in any one byte are different sessions
rules: [7143-4.4.3-a]
each:
  first: {isid: usual-0x400000000000}
  second: {isid: usual+0x100000000}
  fourth: {isid: usual+0x10000}
  fifth: {isid: usual+0x8000}
steps:
  - login: {as: first}
  - login: {as: second, isid_of: first, set: {isid: $isid}}
  - expect: {on: first, closed: false}
