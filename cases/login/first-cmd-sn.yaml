title: The CmdSN of the leading login is that of the first command
rules: [7143-11.12.8-a]
each:
  zero: {number: 0}
  small: {number: 123}
  half: {number: 0x80000000}
  last: {number: 0xffffffff}
steps:
  - login: {cmd_sn: $number}
  - command: {}
  - expect: {answered: true}
