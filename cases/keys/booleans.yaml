title: Each boolean key is answered by its result function
rules: [7143-13-a, 7143-6.2.2-b]
each:
  initial-r2t-yes: {key: InitialR2T, value: Yes}
  initial-r2t-no: {key: InitialR2T, value: No}
  immediate-data-yes: {key: ImmediateData, value: Yes}
  immediate-data-no: {key: ImmediateData, value: No}
  pdu-order-no: {key: DataPDUInOrder, value: No}
  sequence-order-no: {key: DataSequenceInOrder, value: No}
steps:
  - login: {keys: {$key: $value}}
  - read: {blocks: 8}
