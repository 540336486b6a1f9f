title: No write lands after the answer that said that its session or task was over
rules:
- data-fence
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a}
  - disk: {hold: writes}
  - write: {on: a}
  - admin: {action: drop-session, background: true}
  - pause: {milliseconds: 2000}
  - login: {as: b, isid_of: a}
  - disk: {release: true}
