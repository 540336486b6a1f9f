title: No kind of request uses up the window for good
rules: [7143-11.4.11-a, progress-credit, 7143-11.4.9-a]
each:
  ping: {step: {ping: {set: {immediate: 0}}}}
  failure: {step: {command: {cdb: "12 00 55 00 24", read: 36}}}
  no-data: {step: {command: {}}}
  text: {step: {text: {keys: {SendTargets: ""}, set: {immediate: 0}}}}
keep_going: true
steps:
  - login: {}
  - repeat: {times: 130, steps: [$step]}
  - ping: {set: {immediate: 0}}
