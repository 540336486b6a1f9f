title: A good status in the last Data-In completes the command
against: initiator
rules: [7143-11.7-a]
transports: [tcp]
steps:
  - target: {behave: {status_in_data: true}}
  - target: {until: {pdu: data-in, fields: {has_status: 1}, or_skip: the initiator asks for no data}}
  - expect: {success: true}
