title: FirstBurstLength does not end up above MaxBurstLength
rules: [7143-13.14-a, 7143-6.2-h]
each:
  both-offered: {first: 65536}
  by-default: {first: null}
steps:
  - repeat:
      times: 3
      race: true
      steps:
        - login: {keys: {MaxBurstLength: 4096, FirstBurstLength: $first}}
        - expect: {}
        # A target that checks the keys only now hangs up.
        - pause: {milliseconds: 100}
