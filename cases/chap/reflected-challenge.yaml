title: A target does not answer its own challenge
rules: [7143-9.2.1-d]
steps:
  - login: {chap: {mutual: true, flaw: reflected-challenge}}
  - expect: {success: false, keys: {CHAP_R: null}}
