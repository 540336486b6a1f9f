title: A login whose ISID, CID or task tag changes midway does not go unnoticed
rules: [7143-11.12-a, 7143-4.4.3-a]
each:
  isid: {field: isid}
  cid: {field: cid}
  tsih: {field: tsih}
steps:
  - login: {set: {$field: usual+0x1000}, from_request: 1}
  - expect: {}
