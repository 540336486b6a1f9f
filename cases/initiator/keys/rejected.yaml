title: A rejected key keeps its default
against: initiator
rules: [7143-6.2-f, 7143-13-c]
needs: [writes]
each:
  first-burst: {keys: {FirstBurstLength: Reject}}
steps:
  - target: {behave: {keys: $keys}}
