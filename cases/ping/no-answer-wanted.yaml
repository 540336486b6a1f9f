title: A NOP-Out without a task tag gets no answer
rules: [7143-11.19-b]
steps:
  - login: {}
  - ping: {set: {itt: 0xffffffff}, background: true}
  - ping: {}
