title: No write of a replaced channel lands after its successor's
transports: [srp]
rules: [data-fence, srp-multi-a]
steps:
  - login: {as: old}
  - load: {on: old, blocks: 8, count: 32, background: true}
  - login: {as: new, isid_of: old}
  - write: {on: new, blocks: 256}
  - expect: {on: old, closed: true, rule: srp-multi-a}
  - read: {on: new, blocks: 256}
