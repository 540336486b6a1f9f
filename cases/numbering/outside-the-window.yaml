title: A request outside the window is dropped in silence
rules: [7143-4.2.2.1-c]
each:
  far-ahead: {number: max+100000}
  behind: {number: usual-1}
  far-behind: {number: usual-100000}
steps:
  - login: {}
  - ping: {set: {immediate: 0}}
  - ping: {as: stray, set: {immediate: 0, cmd_sn: $number}, background: true}
  - ping: {set: {immediate: 0}}
  - expect: {}
