title: A cold reset closes the connections of every session
rules: [7143-11.5.1-d]
steps:
  - login: {as: bystander}
  - login: {as: resetter}
  - tmf: {function: cold-reset}
  - expect: {any_of: [{success: true}, {answered: false, closed: true}], or_skip: the target does not carry out a cold reset}
  - expect: {on: bystander, closed: true}
