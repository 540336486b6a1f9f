title: A query that is cut inside its pair is joined again
rules: [7143-6.1-c, 7143-6.2-a]
transports: [tcp]
each:
  in-the-name: {bytes: 8}
  in-the-value: {bytes: 14}
steps:
  - login: {session: discovery}
  - text: {keys: {SendTargets: All}, split: $bytes}
  - expect: {success: true, keys: {TargetName: <target>}}
