title: A target name of 223 bytes is accepted
against: initiator
rules: [7143-4.2.7.1-a]
steps:
  - target: {invite: {name_length: 223}}
  - expect: {success: true}
