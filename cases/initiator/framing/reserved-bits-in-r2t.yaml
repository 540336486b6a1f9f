title: Reserved bits in an R2T change nothing
against: initiator
rules: [7143-11-b]
transports: [tcp]
needs: [writes]
with: {data: solicited}
steps:
  - target: {always: {pdu: r2t, damage: reserved-bits}}
  - expect: {success: true}
