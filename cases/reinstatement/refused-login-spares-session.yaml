title: A login that is refused at once does not end the session that it names
rules: [7143-4.4.3-a]
steps:
  - login: {as: old}
  - login: {isid_of: old, set: {version_min: 1, version_max: 1}}
  - expect: {success: false, or_skip: the target accepted the login that was meant to fail}
  - expect: {on: old, closed: false, warn: true}
