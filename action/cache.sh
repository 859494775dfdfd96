#!/usr/bin/env bash
# Says whether LOOPBOT_CACHE is kept in the Actions cache, and under which key.
set -euo pipefail

digest() { sha256sum | cut -c1-16; }

# GitHub shows a job its own ref's caches and its base's, and lets it write only its own. Other servers keep none apart.
is_safe() {
  [[ $GITHUB_SERVER_URL == https://github.com ]] || return
  # A fork's pull request can read the default branch's caches.
  ! grep -qsiE '^[^#]*install_env' .loop/config.yml
}

# A review starts `run` on a pull request's ref, whose caches that pull request may have written.
is_on_a_trusted_ref() {
  [[ $COMMAND == verify || $GITHUB_EVENT_NAME == schedule || $GITHUB_REF == "refs/heads/$DEFAULT_BRANCH" ]]
}

choose() {
  case ${WANTED,,} in
    true) ;;
    auto) is_safe || return 0 ;;
    false) return 0 ;;
    *)
      echo "loopbot: The action's \`cache\` must be auto, true or false." >&2
      exit 2
      ;;
  esac
  [[ -z ${LOOPBOT_CACHE:-} && $COMMAND != doctor ]] && is_on_a_trusted_ref || return 0
  # Results hold only for the toolchain that gave them.
  machine=$(echo "${ImageVersion:-} ${RUNNER_ARCH:-} $GITHUB_WORKFLOW $GITHUB_JOB $MATRIX" | digest)
  place=$RUNNER_TEMP/loopbot-cache
  mkdir -p "$place"
  printf 'folder=%s\nprefix=%s\n' "$place" "loopbot-$COMMAND-$machine-" >> "$GITHUB_OUTPUT"
}

# By what it holds, so that an idle run uploads nothing.
name() {
  cd "$FOLDER"
  [[ $(ls -A) ]] || return 0
  key=$PREFIX$({ ls loopbot-results/gates || true; cat loopbot-install.json loopbot-results/gates/* || true; } 2> /dev/null | digest)
  [[ $key == "$RESTORED" ]] || echo "key=$key" >> "$GITHUB_OUTPUT"
}

"$1"
