title: The target ends the channel on SRP_I_LOGOUT
transports: [srp]
rules: [srp-logout-a]
needs: [slow]
steps:
  - login: {}
  - logout: {background: true}
