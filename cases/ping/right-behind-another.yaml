title: A ping is answered right behind a NOP-Out that wants no answer
rules: [7143-11.19-a]
# It is a race, and a target that loses it is silent for all our patience.
needs: [slow]
steps:
  - login: {}
  - repeat:
      times: 32
      steps:
        - ping: {set: {itt: 0xffffffff}, background: true}
        - ping: {}
