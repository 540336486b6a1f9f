# Some initiators have no code to answer an offer, so a target that makes one cannot be logged in
# to.
title: An offer of the target's gets a fitting answer
against: initiator
rules: [7143-6.2.2-b, 7143-6.2-b, 7143-6.2-c, 7143-6.2.1-a, 7143-6.2.2-a, 7143-13-a, 7143-13.25-a]
each:
  private: {offers: {X-invalid.fabricheck.probe: 1}, rule: 7143-6.2-b, obsolete: false}
  list: {offers: {TaskReporting: "RFC3720,ResponseFence"}, rule: 7143-6.2.2-b, obsolete: false}
  number: {offers: {iSCSIProtocolLevel: 1}, rule: 7143-6.2.2-b, obsolete: false}
  marker: {offers: {OFMarkInt: 2048~4096}, rule: 7143-13.25-a, obsolete: true}
steps:
  - target: {behave: {operational_stage: true, offers: $offers, allow_repeats: true}}
  - target: {until: {pdu: login-response, keys: $offers, fields: {transit: 0}, or_skip: the initiator offers these keys itself}}
  - expect: {success: true, rule: $rule, warn: $obsolete}
