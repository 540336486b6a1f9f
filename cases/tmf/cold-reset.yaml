title: A cold reset closes the connections of every session
rules: [7143-11.5.1-d]
steps:
  - login: {as: bystander}
  - login: {as: resetter}
  - tmf: {function: cold-reset}
  - expect: {}
