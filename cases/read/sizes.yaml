title: Read data keeps to the segment and burst lengths
rules: [7143-4.2.2.4-a, 7143-11.7.1-a, 7143-11.7.3-a, 7143-11.7.6-a, 7143-13.12-a, 7143-11.7.2-a]
transports: [tcp]
each:
  smallest: {segment: 512, burst: 512}
  four-to-a-burst: {segment: 1024, burst: 4096}
  uneven: {segment: 1500, burst: 5120}
  burst-below-segment: {segment: 65536, burst: 4096}
steps:
  - login: {keys: {MaxRecvDataSegmentLength: $segment, MaxBurstLength: $burst, FirstBurstLength: 512}}
  - read: {blocks: 33}
