# Reports the publish gate, and deploys the findings site. It runs no benchmark unless asked.
# Once, in the repository's settings: Pages > Source > GitHub Actions.
name: Benchmarks

on:
  pull_request:
  push:
    branches: [main, master]
  workflow_dispatch:

permissions:
  contents: read

env:
  # benchledger is on no package index, where its bare name could install someone else's code.
  BENCHLEDGER_SOURCE: ${{ vars.BENCHLEDGER_SOURCE }}

defaults:
  run:
    shell: bash
    working-directory: "."

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # The gate audits the ledger's whole history.
          lfs: true
          submodules: recursive # A private one also needs a `token`.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install benchledger
        run: |
          if [ -f constraints.txt ]; then export PIP_CONSTRAINT=constraints.txt; fi
          if [ -n "$BENCHLEDGER_SOURCE" ]; then
            python -m pip install "$BENCHLEDGER_SOURCE"
          elif grep -Eiqs '^benchledger(\[.*\])? *@' requirements.txt; then
            python -m pip install -r requirements.txt
          else
            echo "::error::Set the repository variable BENCHLEDGER_SOURCE to git+URL@COMMIT, or add 'benchledger @ git+URL@COMMIT' to requirements.txt."
            exit 1
          fi
      - name: Check what would be published
        run: bench publish-gate --markdown | tee -a "$GITHUB_STEP_SUMMARY"

  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    env:
      # To run a benchmark on each pull request and its base, write here what follows
      # `bench check`, such as: example --margin 5%
      # Do not use a repository variable: a fork's pull request gets none, and would pass unchecked.
      BENCH_CHECK: ""
    steps:
      - uses: actions/checkout@v7
        if: env.BENCH_CHECK != ''
        with:
          fetch-depth: 0 # The gate audits the ledger's whole history.
          lfs: true
          submodules: recursive # A private one also needs a `token`.
          persist-credentials: false
      - uses: actions/setup-python@v7
        if: env.BENCH_CHECK != ''
        with:
          python-version: "3.12"
      - name: Install benchledger
        if: env.BENCH_CHECK != ''
        run: |
          if [ -f constraints.txt ]; then export PIP_CONSTRAINT=constraints.txt; fi
          if [ -n "$BENCHLEDGER_SOURCE" ]; then
            python -m pip install "$BENCHLEDGER_SOURCE"
          elif grep -Eiqs '^benchledger(\[.*\])? *@' requirements.txt; then
            python -m pip install -r requirements.txt
          else
            echo "::error::Set the repository variable BENCHLEDGER_SOURCE to git+URL@COMMIT, or add 'benchledger @ git+URL@COMMIT' to requirements.txt."
            exit 1
          fi
      # Install here whatever the benchmark itself needs.
      - name: See that the change is no worse
        if: env.BENCH_CHECK != ''
        run: |
          read -ra arguments <<< "$BENCH_CHECK"
          # HEAD merges the pull request into its base, which is therefore the first parent.
          bench check "${arguments[@]}" --against HEAD^ --markdown | tee -a "$GITHUB_STEP_SUMMARY"

  # This does not wait for the gate, or a withdrawn number would stay online.
  # The site itself withholds whatever the gate blocks.
  site:
    if: github.event_name != 'pull_request' && github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    concurrency: pages
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # The gate audits the ledger's whole history.
          lfs: true
          submodules: recursive # A private one also needs a `token`.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install benchledger
        run: |
          if [ -f constraints.txt ]; then export PIP_CONSTRAINT=constraints.txt; fi
          if [ -n "$BENCHLEDGER_SOURCE" ]; then
            python -m pip install "$BENCHLEDGER_SOURCE"
          elif grep -Eiqs '^benchledger(\[.*\])? *@' requirements.txt; then
            python -m pip install -r requirements.txt
          else
            echo "::error::Set the repository variable BENCHLEDGER_SOURCE to git+URL@COMMIT, or add 'benchledger @ git+URL@COMMIT' to requirements.txt."
            exit 1
          fi
      - name: Build the site
        run: bench site
      # A broken link in your own page fails the step above, but must not hold back a withdrawal.
      - name: See that there is a site
        id: built
        if: ${{ !cancelled() }}
        run: test -f public/index.html
      - uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.built.outcome == 'success' }}
        with:
          path: "public"
      - id: deployment
        if: ${{ !cancelled() && steps.built.outcome == 'success' }}
        uses: actions/deploy-pages@v5
