title: A connection that never finishes its login is closed in the end
rules: [7143-8.1.4-a]
# The RFC has this timer, but gives it no length.
needs: [disruptive, slow]
each:
  nothing: {step: {connect: {}}}
  half-a-header: {step: {login: {stop_after: request, damage: half-header}}}
  one-request: {step: {login: {stop_after: response}}}
steps:
  - $step
  - expect: {closed: true, warn: true}
