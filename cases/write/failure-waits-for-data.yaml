title: A write that fails is not answered before its unsolicited data has come
rules: [7143-11.4.2-a]
with: {data: unsolicited}
steps:
  - login: {}
  - read: {}
  - command: {as: doomed, cdb: "8a 00 7f ff ff ff ff ff ff 00 00 00 00 02", write: 1024, stop_after: command}
  - ping: {}
  - resume: {task: doomed}
  - expect: {success: false, or_skip: the target carries out the write}
