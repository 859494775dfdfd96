# One job is one iteration: loopbot picks a task, builds it, proves it and opens a merge request.
# Keep this file as .gitlab/loopbot.yml, and add to .gitlab-ci.yml:
#
#   include:
#     - local: .gitlab/loopbot.yml
#       inputs:
#         package: git+https://HOST/OWNER/loopbot@COMMIT
#
# It needs the masked variables LOOPBOT_TOKEN and ANTHROPIC_API_KEY, and an hourly pipeline schedule.
# To sign its commits, add LOOPBOT_SIGNING_KEY: an SSH key, in Base64 so that it can be masked.
# Your own jobs run in the same pipelines unless their rules keep them out: `loopbot doctor` names them.
spec:
  inputs:
    package:
      description: Where pip finds loopbot, such as a git URL with a commit, or a wheel. ${NAME} stands for a variable.
      regex: ^[^']+$
    image:
      description: An image that runs as root and has git, pip and a Python from 3.11 to 3.14.
      default: python:3.13
    stage:
      description: Any stage that your pipeline has. The job waits for no other.
      default: test
    wake:
      description: Whether a pipeline on one of loopbot's branches ends by waking it. Your jobs must keep out of the source `pipeline`.
      type: boolean
      default: false
---
loopbot: # keep this name: by it loopbot tells its own job from yours
  image: $[[ inputs.image ]]
  stage: $[[ inputs.stage ]]
  needs: []
  rules:
    # A webhook's trigger only wakes loopbot, which never reads its payload. `api` is loopbot's own next job.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE =~ /^(schedule|trigger|api|web)$/
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "pipeline" && "$[[ inputs.wake ]]" == "true"
  resource_group: loopbot
  interruptible: false
  timeout: 1h # above limits.minutes, so that loopbot stops first and keeps its work
  # GitLab keeps a protected branch's caches apart. If you turned that off, or maintainers run other people's
  # pipelines, give LOOPBOT_CACHE_KEY a random value, protected and masked: no merge request can then name these.
  cache:
    - key: loopbot-tools-$LOOPBOT_CACHE_KEY
      paths: [.loopbot-cache/loopbot-tools]
      when: always
    - key: loopbot-install-$LOOPBOT_CACHE_KEY # large, and seldom changes
      paths: [.loopbot-cache/loopbot-install]
      when: always
    - key: loopbot-results-$LOOPBOT_CACHE_KEY # small, and changes with each commit
      paths: [.loopbot-cache/loopbot-results]
      when: always
  before_script:
    - loopbot_key=${LOOPBOT_SIGNING_KEY:-} && unset LOOPBOT_SIGNING_KEY # no installer gets it
    - |
      if [ -n "$loopbot_key" ] && ! command -v ssh-keygen > /dev/null; then
        { apt-get update -qq && apt-get install -qq -y openssh-client; } || true # loopbot says if it is missing
      fi
    - loopbot_venv=$(mktemp -d) # kept off PATH, where it would shadow the project's Python
    # The image's first Python is the project's, and may be one for which a dependency has no wheel.
    - |
      for python in $(type -ap python3 python3.1{1..4}); do
        case $("$python" -I -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))' 2> /dev/null) in
          cpython-31[1-4]-*-gnu) "$python" -I -m venv --without-pip "$loopbot_venv" && break ;;
        esac
      done
      if [ ! -e "$loopbot_venv/bin/python" ]; then
        echo "loopbot: The image has no Python from 3.11 to 3.14 with glibc. Install one, or change the input image." >&2
        exit 2
      fi
    # In a file, pip fills in variables. git offers the job's token to this server alone, for a private copy.
    - |
      echo '$[[ inputs.package ]]' > "$loopbot_venv/package.txt"
      loopbot_slot=${GIT_CONFIG_COUNT:-0}
      if ! env GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=$((loopbot_slot + 1)) \
        "GIT_CONFIG_KEY_$loopbot_slot=credential.$CI_SERVER_URL.helper" \
        "GIT_CONFIG_VALUE_$loopbot_slot="'!printf "username=gitlab-ci-token\npassword=%s\n" "$CI_JOB_TOKEN" #' \
        python3 -I -m pip --python "$loopbot_venv" install --quiet --no-compile --prefer-binary \
        --disable-pip-version-check -r "$loopbot_venv/package.txt"; then
        echo "loopbot: pip could not install it. A private copy must have this project on its job token allowlist," \
          "and ${GITLAB_USER_LOGIN:-whoever starts the pipeline} as a member." >&2
        exit 2
      fi
  script:
    # The runner leaves its files open to every user, the sandbox's included, and some hold the job's token.
    - chmod -R o-w .
    - find .git -type f -name config -exec chmod o-r {} +
    - if [ -d "$CI_PROJECT_DIR.tmp" ]; then chmod o-rwx "$CI_PROJECT_DIR.tmp"; fi
    - export LOOPBOT_TRACE="$CI_PROJECT_DIR/.loopbot-trace"
    - mkdir -p .loopbot-cache/loopbot-{install,results} && echo '*' > .loopbot-cache/.gitignore
    - chmod go=x .loopbot-cache && chmod go-rwx .loopbot-cache/loopbot-{install,results} # the sandbox's user needs the tools
    - ls -d .loopbot-cache/loopbot-install/*/* > .loopbot-cache/restored-install 2> /dev/null || true
    - ls -d .loopbot-cache/loopbot-tools/*/* > .loopbot-cache/restored-tools 2> /dev/null || true
    - export LOOPBOT_CACHE="${LOOPBOT_CACHE:-$CI_PROJECT_DIR/.loopbot-cache}"
    - export LOOPBOT_SIGNING_KEY="$loopbot_key"
    - exec "$loopbot_venv/bin/loopbot" run
  after_script:
    # The runner takes every restored link for a new file, and would upload the same install after each job.
    # When it finds no files, it keeps the cache that it has.
    - |
      for part in install tools; do
        if [ -s .loopbot-cache/restored-$part ] &&
          [ "$(ls -d .loopbot-cache/loopbot-$part/*/*)" = "$(cat .loopbot-cache/restored-$part)" ]; then
          echo "The $part folder is the same as in the cache, so there is none to upload."
          mv .loopbot-cache/loopbot-$part .loopbot-cache/unchanged-$part # at once, so that no half of it is uploaded
        fi
      done
    - rm -rf .loopbot-cache/restored-* .loopbot-cache/unchanged-*
  artifacts:
    paths: [.loopbot-trace]
    when: always
    access: developer
    expire_in: 14 days

# GitLab refuses a trigger from a pipeline's webhook, and a job's webhook would loop. This needs no runner and no token.
'loopbot: [wake]': # keep this name too
  stage: .post # after every check, and never a pipeline of its own
  rules:
    - if: '"$[[ inputs.wake ]]" != "true"'
      when: never
    - if: $CI_COMMIT_BRANCH =~ /^loopbot\//
      when: always
    - if: $CI_MERGE_REQUEST_SOURCE_BRANCH_NAME =~ /^loopbot\// && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      when: always
  allow_failure: true # only one who may merge into the default branch can start a pipeline there
  inherit:
    variables: false # none of the branch's may reach the job that has the secrets
  trigger:
    project: $CI_PROJECT_PATH
    branch: $CI_DEFAULT_BRANCH
