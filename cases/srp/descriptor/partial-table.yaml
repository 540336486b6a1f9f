title: A table that is only partly in the IU is fetched, or the command fails cleanly
transports: [srp]
rules: [srp-desc-a, data-integrity]
# It crashes ib_srpt.
needs: [disruptive]
steps:
  - login: {}
  - write: {blocks: 16}
  - srp: {describe: {format: indirect, pieces: 4, in_iu: 1}}
  - read: {blocks: 16}
  - expect: {answered: true, rule: srp-cmd-a}
  - expect: {success: true, or_skip: the target needs the whole table in the IU}
