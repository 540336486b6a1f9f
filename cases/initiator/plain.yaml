title: A target that does nothing unusual gets a clean conversation
against: initiator
rules: [7143-11-a, 7143-11.1-a, 7143-11.2.1.2-a, 7143-11.2.1.5-a, 7143-4.2.4-a, 7143-6.3-b, 7143-11.12.4-a, 7143-6.1-a, 7143-6.2-d, 7143-12-a, 7143-13-b, 7143-13.23-a, 7144-4.1-a, 7143-4.2.2.1-a, 7143-4.2.6-a, 7143-8.1.3-a]
steps:
  - target: {behave: {}}
