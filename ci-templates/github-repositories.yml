# One iteration an hour for each of several repositories, under one daily budget. Each needs its .loop/config.yml,
# and no workflow of loopbot's. Keep this file as .github/workflows/loopbot-repositories.yml in a central
# repository, and keep that private: its logs, transcripts and caches hold the others' code.
name: loopbot repositories

on:
  schedule:
    - cron: '17 * * * *'
  workflow_dispatch:

permissions: {} # LOOPBOT_TOKEN does it all

jobs:
  loopbot:
    runs-on: ubuntu-latest
    timeout-minutes: 60 # above limits.minutes, so that loopbot stops first and keeps its work
    strategy:
      fail-fast: false # one that cannot be reached does not stop the rest
      matrix:
        repository:
          - owner/first
          - owner/second
    concurrency: loopbot-${{ matrix.repository }}
    steps:
      - name: Take an even share of the budget
        id: share
        env:
          USD_PER_DAY: 50 # for all of them together
          REPOSITORIES: ${{ strategy.job-total }}
        # Rounded down to a cent, so that the shares never add up to more.
        run: awk 'BEGIN { printf "usd=%.2f\n", int(100 * ENVIRON["USD_PER_DAY"] / ENVIRON["REPOSITORIES"]) / 100 }' >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: ${{ matrix.repository }} # its default branch
          token: ${{ secrets.LOOPBOT_TOKEN }}
          persist-credentials: false
      - uses: OWNER/loopbot@COMMIT
        env:
          LOOPBOT_REPO: ${{ matrix.repository }}
          LOOPBOT_USD_PER_DAY: ${{ steps.share.outputs.usd }} # a ceiling on its own limits.usd_per_day
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          workspace-id: ${{ vars.ANTHROPIC_WORKSPACE_ID }} # only for a key that belongs to no workspace
          token: ${{ secrets.LOOPBOT_TOKEN }} # a bot account's: the job's own reaches no other repository
          login: ${{ vars.LOOPBOT_LOGIN }}
          signing-key: ${{ secrets.LOOPBOT_SIGNING_KEY }} # optional: an SSH key that signs its commits
