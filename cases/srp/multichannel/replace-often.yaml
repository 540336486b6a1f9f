title: One port can replace its channel again and again
transports: [srp]
rules: [progress-login, srp-multi-a]
steps:
  - login: {as: channel}
  - repeat:
      times: 8
      steps:
        - read: {background: true}
        - login: {as: channel, isid_of: channel}
  - ping: {}
