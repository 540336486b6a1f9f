title: Tasks that a logout ends leave a unit attention
rules: [7143-11.14.5-a]
with: {data: solicited}
steps:
  - login: {as: staying, insist: {MaxConnections: 2}}
  - login: {as: leaving, join: staying}
  - write: {on: leaving, blocks: 8, stop_after: r2t}
  - logout: {on: leaving, reason: connection}
  - command: {on: staying}
  - expect: {sense: 0x060000..0x06ffff, or_skip: the command gets no unit attention}
