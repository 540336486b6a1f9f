title: R2Ts keep to MaxBurstLength, and follow on from the unsolicited data
rules: [7143-11.8.4-a, 7143-11.7.6-a, 7143-4.2.2.4-a]
vary: [data]
each:
  smallest: {first: 512, burst: 512}
  uneven: {first: 1536, burst: 4096}
steps:
  - login: {keys: {FirstBurstLength: $first, MaxBurstLength: $burst}}
  - write: {blocks: 21}
  - read: {blocks: 21}
