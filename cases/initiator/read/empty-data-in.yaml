title: A Data-In with no data does no harm
against: initiator
rules: [7143-11.7.7-a]
transports: [tcp]
steps:
  - target: {behave: {empty_data_in: true}}
  - expect: {success: true}
