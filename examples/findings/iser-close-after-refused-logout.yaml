title: No peer can keep the target from serving another
rules:
- progress-isolation
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a}
  - logout: {on: a, reason: recovery}
  - login: {as: b, isid_of: a}
