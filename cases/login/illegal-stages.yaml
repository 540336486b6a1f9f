title: A login cannot start in or move to a stage that is out of order
rules: [7143-6.3-c, 7143-11-c]
each:
  starts-in-2: {flags: {csg: 2, transit: 1, nsg: 3}}
  starts-in-3: {flags: {csg: 3, transit: 1, nsg: 3}}
  back-to-0: {flags: {csg: 1, transit: 1, nsg: 0}}
  stays-in-1: {flags: {csg: 1, transit: 1, nsg: 1}}
  on-to-2: {flags: {csg: 1, transit: 1, nsg: 2}}
steps:
  - login: {route: skip-security, set: $flags}
  - expect: {}
