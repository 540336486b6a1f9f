title: A connection that ends before any login is let go
rules: [7143-8.1.4-a, progress-close]
each:
  fin: {by: fin}
  rst: {by: rst}
steps:
  - connect: {}
  - close: {by: $by}
