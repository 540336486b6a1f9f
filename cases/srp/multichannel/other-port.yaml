title: A single-channel login leaves the channels of other ports alone
transports: [srp]
rules: [srp-multi-a]
needs: [other-initiators]
steps:
  - login: {as: one}
  - login: {as: other}
  - expect: {on: one, closed: false}
