title: Two sessions may reset one LUN at the same time
rules: [7143-11.5.1-b, progress-command]
# It is a race: a target with the fault passes on some runs, and costs all the patience on the others.
needs: [slow]
keep_going: true
steps:
  - login: {as: one}
  - tmf: {function: lun-reset}
  - expect: {pdu: tmf-response, fields: {response: 0..1}, or_skip: the target does not carry out LUN RESET}
  - login: {as: two}
  - load: {on: one, reads: true, blocks: 64, count: 8, background: true}
  - load: {on: two, reads: true, blocks: 64, count: 8, background: true}
  - tmf: {on: one, as: first, function: lun-reset, background: true}
  - tmf: {on: two, function: lun-reset}
  - resume: {task: first}
  - ping: {on: one}
  - ping: {on: two}
