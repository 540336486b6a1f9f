title: A refused login does not keep its ISID from being used
rules: [7143-8.3.2-a]
steps:
  - login: {as: refused, set: {version_min: 1, version_max: 1}}
  - expect: {success: false, or_skip: the target accepted the login that was meant to fail}
  - login: {isid_of: refused}
  - expect: {success: true}
