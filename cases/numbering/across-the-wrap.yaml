title: The window moves on across 2^31 and 2^32
rules: [7143-4.2.2.1-d, 7143-4.2.2.1-f, 7143-11.4.9-a]
each:
  half: {number: 0x7ffffff8}
  whole: {number: 0xfffffff8}
steps:
  - login: {cmd_sn: $number}
  - load: {reads: true, count: 16, depth: 4}
