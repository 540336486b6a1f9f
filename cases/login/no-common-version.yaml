title: A login with no version in common is refused
rules: [7143-11.13.2-a]
each:
  one: {min: 1, max: 1}
  high: {min: 200, max: 255}
steps:
  - login: {set: {version_min: $min, version_max: $max}}
  - expect: {}
