title: A range of versions that includes 0 gets version 0
rules: [7143-11.13.2-b, 7143-11.13.2-a]
steps:
  - login: {set: {version_max: 5}}
  - expect: {any_of: [{success: false}, {pdu: login-response, fields: {version_active: 0}}]}
  - expect: {success: true, or_skip: the target refuses a range of versions}
