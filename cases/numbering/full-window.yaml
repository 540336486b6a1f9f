title: A window that is filled opens again
rules: [7143-4.2.2.1-d, 7143-11.4.11-a, progress-credit]
steps:
  - login: {}
  - load: {reads: true, count: 400}
