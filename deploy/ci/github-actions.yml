# Copy to .github/workflows/contracts.yml, then set:
#   the variable CONTRACT_TOOL_SOURCE    Gatekeeper's repository, as git+https://HOST/PATH.git@COMMIT
#   the secret GATEKEEPER_REGISTRY_URL   the schema registry
# and, if you have them:
#   the secret READ_ONLY_REGISTRY_URL    the registry with a login that can only read, for pull requests
#   the variable PRODUCTS                a folder of data products, to name those that a change breaks
#   the variable KAFKA                   a cluster's HOST:PORT, to name consumer groups and check retirements
name: Contracts

on:
  pull_request:
    paths: [contracts/**]
  push:
    branches: [main]
    paths: [contracts/**]
  schedule:
    - cron: "17 * * * *" # Publishes a major's schema once its notice has ended.

permissions:
  contents: read

env:
  CONTRACT_TOOL_SOURCE: ${{ vars.CONTRACT_TOOL_SOURCE }}
  PRODUCTS: ${{ vars.PRODUCTS }}
  GATEKEEPER_BOOTSTRAP_SERVERS: ${{ vars.KAFKA }}

jobs:
  # It gets no login that can write: a pull request can change which variables its contracts may read.
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: contracts-check-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # A reverted major is found in the history. HEAD^1 is the target branch.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - id: install
        run: pip install "${CONTRACT_TOOL_SOURCE:?set this repository variable}"
      - run: gatekeeper lint contracts --format github
      - run: gatekeeper diff contracts --against git:HEAD^1 ${PRODUCTS:+--products "$PRODUCTS"} --format github
      - name: Try it against the registry
        run: |
          if [ -n "$GATEKEEPER_REGISTRY_URL" ]; then
            gatekeeper register contracts ${PRODUCTS:+--products "$PRODUCTS"} --dry-run
          fi
        env:
          GATEKEEPER_REGISTRY_URL: ${{ secrets.READ_ONLY_REGISTRY_URL }} # Empty for a fork.
      - id: report
        name: Write the report
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: |
          gatekeeper diff contracts --against git:HEAD^1 ${PRODUCTS:+--products "$PRODUCTS"} --format markdown \
            >"$RUNNER_TEMP/report.md" || [ $? = 1 ]
          cat "$RUNNER_TEMP/report.md" >>"$GITHUB_STEP_SUMMARY"
      - name: Comment
        # A fork's token can't write.
        if: >-
          !cancelled() && steps.report.outcome == 'success'
          && github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          # Every workflow comments as the same bot, so this hidden line tells which comment is ours.
          MARKER: <!-- gatekeeper-contracts -->
        shell: bash # For pipefail: a listing that fails must not pass for an empty one.
        run: |
          issues="repos/$GITHUB_REPOSITORY/issues"
          { echo "$MARKER"; cat "$RUNNER_TEMP/report.md"; } >"$RUNNER_TEMP/comment.md"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARKER))) | .id'
          id=$(gh api "$issues/$NUMBER/comments" --paginate --jq "$ours" | tail -n 1)
          if [ -n "$id" ]; then
            gh api "$issues/comments/$id" --method PATCH --field "body=@$RUNNER_TEMP/comment.md" --silent
          else
            gh api "$issues/$NUMBER/comments" --method POST --field "body=@$RUNNER_TEMP/comment.md" --silent
          fi

  register:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    concurrency:
      group: contracts-register
      cancel-in-progress: false
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "${CONTRACT_TOOL_SOURCE:?set this repository variable}"
      - run: gatekeeper register contracts ${PRODUCTS:+--products "$PRODUCTS"}
        env:
          GATEKEEPER_REGISTRY_URL: ${{ secrets.GATEKEEPER_REGISTRY_URL }}
