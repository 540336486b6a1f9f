title: The words that are kept for answers are not taken as offers
rules: [7143-6.2-d]
each:
  reject: {value: Reject}
  irrelevant: {value: Irrelevant}
  not-understood: {value: NotUnderstood}
steps:
  - login: {keys: {MaxOutstandingR2T: $value}}
  - expect: {}
