title: PREEMPT AND ABORT waits for the write of a session that has lost its connection
transports: [tcp, iser, srp]
rules: [data-fence, progress-command]
steps:
  - login: {as: holder}
  - reservation: {action: register}
  - expect: {success: true, or_skip: the LUN has no persistent reservations}
  - reservation: {action: reserve}
  - login: {as: other, initiator: 1}
  - reservation: {action: register}
  - disk: {hold: writes}
  - write: {on: holder, blocks: 8}
  - close: {on: holder, by: rst}
  # Over TCP, Linux waits 2 s before it begins the close.
  - pause: {milliseconds: 2500}
  - reservation: {on: other, as: preempt, action: preempt-and-abort, of: holder}
  - expect: {}
  - disk: {release: true}
  - expect: {task: preempt, answered: true, rule: progress-command}
  - expect: {task: preempt, success: true, or_skip: the LUN does not carry out PREEMPT AND ABORT}
  - write: {on: other, blocks: 8}
  - read: {on: other, blocks: 8}
