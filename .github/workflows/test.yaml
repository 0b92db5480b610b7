name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      CLUSTER_BACKEND: kind
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # a test upgrades from the previous chart
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - name: Put micromamba on PATH
        run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Make room for three Playwright images, in the engine and on the node
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup
      - run: make test
      - run: make demo
      - name: Show the operator's log
        if: failure()
        run: hack/cluster exec kubectl --namespace testrun-system logs deployment/testrun --all-containers --tail 500
