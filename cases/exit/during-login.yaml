title: A login that is given up at any point leaves nothing behind
rules: [7143-8.3.2-a, 7143-8.1.4-a, progress-close]
each:
  request-fin: {point: request, by: fin}
  request-rst: {point: request, by: rst}
  response-fin: {point: response, by: fin}
  response-rst: {point: response, by: rst}
  security-fin: {point: security, by: fin}
  security-rst: {point: security, by: rst}
  operational-fin: {point: operational, by: fin}
  operational-rst: {point: operational, by: rst}
  last-request-fin: {point: last-request, by: fin}
  last-request-rst: {point: last-request, by: rst}
steps:
  - login: {as: given-up, stop_after: $point}
  - close: {by: $by}
  # The target may get to the old request only now, and let it displace this login.
  - login: {isid_of: given-up}
  - expect: {}
  - login: {isid_of: given-up}
  - ping: {}
