title: Of two logins at once with one ISID, at most one session lives on
rules: [7143-4.4.3-a]
needs: [disruptive, slow]
keep_going: true
steps:
  - login: {as: one, stop_after: security}
  - login: {as: two, isid_of: one, stop_after: security}
  - resume: {on: one}
  - resume: {on: two}
  - ping: {on: one}
  - ping: {on: two}
