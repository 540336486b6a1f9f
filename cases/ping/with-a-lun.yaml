title: A ping that names a LUN comes back
rules: [7143-11.19-a]
steps:
  - login: {}
  - ping: {bytes: 8, set: {lun: 0x0001000000000000}}
