title: Reserved bits and extra bytes in the connect request do no harm
transports: [iser]
rules: [progress-login]
steps:
  - iser: {connect: {as: only, private_data: ff ffffff 0102030405060708}}
  - login: {on: only}
  - read: {}
