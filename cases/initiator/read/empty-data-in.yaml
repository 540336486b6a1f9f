title: A Data-In with no data does no harm
against: initiator
rules: [7143-11.7.7-a]
transports: [tcp]
steps:
  - target: {behave: {empty_data_in: true}}
  - target: {until: {pdu: data-in, or_skip: the initiator asks for no data}}
  - expect: {success: true}
