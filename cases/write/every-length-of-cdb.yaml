title: Each form of WRITE puts its data where READ finds it
rules: [data-integrity, 7143-11.4.5.2-a]
transports: [tcp, iser, srp]
each:
  six: {form: six, blocks: 5}
  six-of-256: {form: six, blocks: 256}
  twelve: {form: twelve, blocks: 259}
  sixteen: {form: sixteen, blocks: 259}
  forced: {form: forced, blocks: 5}
steps:
  - login: {}
  - write: {blocks: 264}
  - write: {block: 3, blocks: $blocks, form: $form}
  - expect: {success: true, or_skip: the LUN does not take this form of WRITE}
  - read: {blocks: 264}
  - read: {block: 3, blocks: $blocks, form: $form}
  - expect: {success: true, or_skip: the LUN does not take this form of READ}
