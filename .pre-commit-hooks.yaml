- id: loopbot
  name: loopbot V0
  description: Runs loopbot's guards and v0 gates on what is being pushed.
  entry: loopbot hook pre-push
  # Not `python`, whose private environment would come first on the gates' PATH.
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"
