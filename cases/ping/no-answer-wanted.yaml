title: A NOP-Out without a task tag gets no answer
rules: [7143-11.19-b]
steps:
  - login: {as: first}
  - ping: {set: {itt: 0xffffffff}, background: true}
  # This gives the target time to take the NOP-Out by itself. ping/right-behind-another gives it none.
  - login: {}
  - ping: {on: first}
