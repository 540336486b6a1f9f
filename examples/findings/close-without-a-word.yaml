title: A connection in full feature phase is not closed gracefully without a logout or an Async Message
rules:
- 7143-4.2.6-a
keep_going: true
steps:
  - login: {as: a}
  - admin: {action: remove-portal-group}
