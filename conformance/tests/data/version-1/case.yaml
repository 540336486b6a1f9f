# Derived from the shortest counterexample of unsolicited-write-kept.
title: Under the steps that bring out unsolicited-write-kept, every started close ends
rules:
- progress-close
against: pair
transports:
- iser
needs:
- cable
steps:
  - login: {keys: {InitialR2T: No, ImmediateData: No}}
  - cut: {before: data-out}
  - write: {blocks: 8, background: true}
  - restore: {}
  - resume: {}
