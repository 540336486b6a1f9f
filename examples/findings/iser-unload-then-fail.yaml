title: An action of the administrator ends, once the disk answers and the link is whole
rules:
- progress-administrator
needs:
- disruptive
keep_going: true
steps:
  - login: {as: a}
  - disk: {hold: all}
  - read: {on: a}
  - admin: {action: unload}
  - disk: {fail: true}
