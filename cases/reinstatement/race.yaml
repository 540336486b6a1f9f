title: Of two logins at once with one ISID, at most one session lives on
rules: [7143-4.4.3-a]
keep_going: true
steps:
  - login: {as: one, stop_after: request}
  - resume: {on: one, background: true}
  - login: {as: two, isid_of: one}
  - resume: {on: one}
  - ping: {on: one}
  - ping: {on: two}
