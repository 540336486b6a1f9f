title: A session is gone once Time2Wait and Time2Retain have passed
rules: [7143-13.16-a]
needs: [slow]
steps:
  - login: {as: old, keys: {ErrorRecoveryLevel: 2, DefaultTime2Retain: 1}}
  - close: {by: rst}
  - pause: {milliseconds: 10000}
  - login: {replace: old}
  - expect: {}
