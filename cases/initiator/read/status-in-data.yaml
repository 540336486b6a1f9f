title: A good status in the last Data-In completes the command
against: initiator
rules: [7143-11.7-a]
transports: [tcp]
steps:
  - target: {behave: {status_in_data: true}}
  - expect: {success: true}
