title: A new session's login may bring the ExpStatSN of an old one
rules: [progress-service, 7143-11.4.9-a]
with: {route: skip-security}
steps:
  - login: {set: {exp_stat_sn: 0x90000000}}
  - expect: {success: true, warn: true}
  - read: {}
  - ping: {}
