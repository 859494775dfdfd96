# Proves every pull request with loopbot's ladder. Needs no model and no secret.
name: loopbot verify

on:
  pull_request:
  merge_group: # a merge queue waits for its required checks to run again
  push:
    branches: [main] # your default branch: what runs there is cached for every pull request

permissions: {}

concurrency:
  group: loopbot-verify-${{ github.ref }}
  cancel-in-progress: true

jobs:
  verify: # any name but loopbot, whose checks loopbot ignores
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
          fetch-depth: ${{ github.event_name == 'merge_group' && '0' || '1' }} # a queue's base may be on no branch
          persist-credentials: false
      - uses: OWNER/loopbot@COMMIT
        with:
          command: verify
          arguments: ${{ github.event_name == 'push' && '--warm' || '' }}
