# One job is one iteration: loopbot picks a task, builds it, proves it and opens a pull request.
name: loopbot

on:
  schedule:
    - cron: "17 * * * *" # also ends the wait before a merge
  issues:
    types: [labeled, assigned]
  issue_comment: # zizmor: ignore[dangerous-triggers] the job runs only the default branch's code
    types: [created]
  pull_request:
    types: [closed]
  pull_request_review:
    types: [submitted]
  workflow_run: # zizmor: ignore[dangerous-triggers] nothing of that run is read or run
    workflows: ["**"]
    types: [completed]
    branches: ["loopbot/**"]
  status: # CI outside Actions
  workflow_dispatch: # also how loopbot asks for its next job

permissions: {}

jobs:
  loopbot: # keep this name: by it loopbot tells its own check from yours
    # An event only wakes loopbot, which then checks who may command it. Its own comments end in a marker.
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
      || github.event.label.name == 'loop'
      || (github.event.action == 'assigned' && github.event.assignee.login == vars.LOOPBOT_LOGIN)
      || (startsWith(github.event.pull_request.head.ref, 'loopbot/')
          && github.event.pull_request.head.repo.full_name == github.repository
          && !(vars.LOOPBOT_LOGIN && github.event.sender.login == vars.LOOPBOT_LOGIN))
      || (startsWith(github.event.workflow_run.head_branch, 'loopbot/')
          && github.event.workflow_run.head_repository.full_name == github.repository
          && github.event.workflow.name != github.workflow)
      || (github.event_name == 'status' && github.event.state != 'pending' && github.event.context != 'loopbot'
          && contains(format(' {0}', join(github.event.branches.*.name, ' ')), ' loopbot/'))
      || (github.event_name == 'issue_comment'
          && !(contains(github.event.comment.body, '<!-- loopbot:1:') && endsWith(github.event.comment.body, '-->'))
          && (contains(github.event.comment.body, '/loop')
              || contains(github.event.issue.labels.*.name, 'loop')
              || (vars.LOOPBOT_LOGIN && contains(github.event.issue.assignees.*.login, vars.LOOPBOT_LOGIN))
              || contains(github.event.issue.body, '<!-- loopbot:1:')))
    runs-on: ubuntu-latest
    timeout-minutes: 60 # above limits.minutes, so that loopbot stops first and keeps its work
    concurrency: loopbot
    permissions:
      contents: write # its branches and the ledger
      issues: write # questions and answers
      pull-requests: write # the work
      statuses: write # the tier
      actions: write # failed logs, and the next job
      checks: read # your CI's verdict
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }} # never a pull request's code
          persist-credentials: false
      - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with:
          version: 0.12.4 # one that this setup-uv has checksums for
      - uses: ./ # zizmor: ignore[self-repository] the commit checked out above
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          workspace-id: ${{ vars.ANTHROPIC_WORKSPACE_ID }} # only for a key that belongs to no workspace
          token: ${{ secrets.LOOPBOT_TOKEN || github.token }}
          login: ${{ vars.LOOPBOT_LOGIN }}
          signing-key: ${{ secrets.LOOPBOT_SIGNING_KEY }} # optional: an SSH key that signs its commits
