title: CHAP is picked from a list that starts with methods that the target lacks
rules: [7143-6.3.2-a]
needs: [chap]
steps:
  - login: {keys: {AuthMethod: "Z-invalid.fabricheck.method,CHAP"}}
  - expect: {success: true, keys: {AuthMethod: CHAP}}
