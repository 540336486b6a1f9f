# For the repository of an iSCSI target. Save it as .gitlab-ci.yml, and supply:
#   - the variable FABRICHECK_GIT, the URL of a clone of fabricheck;
#   - ci/start-target, which builds your target and returns once it serves TARGET_URL from a scratch disk;
#   - ci/fabricheck-baseline.json, the report.json of a run whose failures you know.
stages: [build, test, report]
variables:
  TARGET_URL: iscsi://127.0.0.1/iqn.2001-04.com.example:disk/1
default:
  image: rust:1-bookworm

build:
  stage: build
  script:
    - cargo install --locked --git "$FABRICHECK_GIT" --root . fabricheck
  artifacts:
    paths: [bin/fabricheck]

models:
  stage: test
  script:
    - bin/fabricheck check --out reports/models
  artifacts:
    when: always
    paths: [reports]

suite:
  stage: test
  parallel: 4
  script:
    - ci/start-target
    - >
      bin/fabricheck run "$TARGET_URL" --allow-writes --allow-disruptive
      --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
      --baseline ci/fabricheck-baseline.json --out "reports/shard-$CI_NODE_INDEX"
  artifacts:
    when: always
    paths: [reports]

report:
  stage: report
  when: always
  script:
    - bin/fabricheck report reports/* --out merged
  artifacts:
    when: always
    paths: [merged]
    reports:
      junit: merged/report.xml
