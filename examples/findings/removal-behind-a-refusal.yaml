title: A LUN can be removed while an initiator whose last request was refused is idle
rules: [progress-administrator]
needs: [disruptive]
steps:
  - login: {}
  - command: {cdb: "c7 00 00 00 00 00"}
  - expect: {success: false}
  - admin: {action: remove-lun}
