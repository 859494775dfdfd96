# One job is one iteration: loopbot picks a task, builds it, proves it and opens a pull request.
name: loopbot

on:
  schedule:
    - cron: '17 * * * *' # also ends the wait before a merge
  issues:
    types: [labeled, assigned]
  issue_comment: # zizmor: ignore[dangerous-triggers] the job runs only the default branch's code
    types: [created]
  pull_request:
    types: [closed]
  workflow_run: # zizmor: ignore[dangerous-triggers] nothing of that run is read or run
    workflows: ['**']
    types: [completed]
    branches: ['loopbot/**'] # Gitea names the branch only of a run that a push started
  workflow_dispatch: # also how loopbot asks for its next job

permissions:
  contents: read # for the checkout; loopbot writes with LOOPBOT_TOKEN

jobs:
  loopbot: # keep this name: by it loopbot tells its own check from yours
    # An event only wakes loopbot, which then checks who may command it. Its own comments end in a marker.
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
      || (startsWith(github.event.pull_request.head.ref, 'loopbot/')
          && github.event.pull_request.head.repo.full_name == github.repository
          && !(vars.LOOPBOT_LOGIN && github.event.sender.login == vars.LOOPBOT_LOGIN))
      || (github.event.workflow_run.event == 'push' && startsWith(github.event.workflow_run.head_branch, 'loopbot/'))
      || (!(contains(github.event.comment.body, '<!-- loopbot:1:') && endsWith(github.event.comment.body, '-->'))
          && (contains(github.event.comment.body, '/loop')
              || contains(github.event.issue.labels.*.name, 'loop')
              || (vars.LOOPBOT_LOGIN && contains(github.event.issue.assignees.*.login, vars.LOOPBOT_LOGIN))
              || contains(github.event.issue.body, '<!-- loopbot:1:')))
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }} # never a pull request's code
          persist-credentials: false
      - uses: OWNER/loopbot@COMMIT
        id: loopbot
        env:
          LOOPBOT_WORKFLOW: loopbot.yml # this file's name
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          workspace-id: ${{ vars.ANTHROPIC_WORKSPACE_ID }} # only for a key that belongs to no workspace
          token: ${{ secrets.LOOPBOT_TOKEN }} # a bot account's: the job's own cannot open pull requests
          signing-key: ${{ secrets.LOOPBOT_SIGNING_KEY }} # optional: an SSH key that signs its commits
          # Any job can write a Gitea runner's cache. Set this to true only on a runner that takes no pull request.
          cache: ${{ vars.LOOPBOT_KEEP_CACHE || 'auto' }}
      # Later versions refuse every server but GitHub's.
      - uses: actions/upload-artifact@a8a3f3ad30e3422c9c7b888a15615d19a852ae32 # v3.1.3
        if: always() && steps.loopbot.outputs.trace
        with:
          name: loopbot-trace
          path: ${{ steps.loopbot.outputs.trace }}
          if-no-files-found: ignore
          retention-days: 14
