title: An R2T carries the true window and takes no StatSN
rules: [7143-4.2.2.1-d, 7143-11.4.9-a]
with: {data: solicited}
each:
  half: {number: 0x7ffffffc}
  whole: {number: 0xfffffffc}
steps:
  - login: {cmd_sn: $number}
  - load: {blocks: 4, count: 1024, depth: 4}
