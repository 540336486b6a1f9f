# For the repository of an iSCSI target. Save it as .github/workflows/fabricheck.yml, and supply:
#   - the variable FABRICHECK_GIT, the URL of a clone of fabricheck;
#   - ci/start-target, which builds your target and returns once it serves TARGET_URL from a scratch disk;
#   - ci/fabricheck-baseline.json, the report.json of a run whose failures you know.
name: fabricheck
on: [push, pull_request]
permissions:
  contents: read
env:
  TARGET_URL: iscsi://127.0.0.1/iqn.2001-04.com.example:disk/1

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "$FABRICHECK_GIT" --root . fabricheck
        env:
          FABRICHECK_GIT: ${{ vars.FABRICHECK_GIT }}
      - uses: actions/upload-artifact@v4
        with: {name: fabricheck, path: bin/fabricheck}

  models:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with: {name: fabricheck}
      - run: chmod +x fabricheck && ./fabricheck check --out reports/models
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report-models, path: reports/models}

  suite:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: fabricheck}
      - run: chmod +x fabricheck && ci/start-target
      - run: >
          ./fabricheck run "$TARGET_URL" --allow-writes --allow-disruptive
          --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          --baseline ci/fabricheck-baseline.json --out reports/suite
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: "report-shard-${{ matrix.shard }}", path: reports/suite}

  report:
    needs: [models, suite]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with: {name: fabricheck}
      - uses: actions/download-artifact@v4
        with: {pattern: report-*}
      - run: chmod +x fabricheck && ./fabricheck report report-* --markdown --out merged >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: merged, path: merged}
