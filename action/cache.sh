#!/usr/bin/env bash
# Says whether LOOPBOT_CACHE is kept in the Actions cache, and under which keys.
# The tools and the install are large and seldom change, while the results change with each commit, so each has its own entry.
set -euo pipefail

digest() { sha256sum | cut -c1-16; }

# GitHub shows a job its own ref's caches and its base's, and lets it write only its own. Other servers keep none apart.
is_safe() {
  [[ $GITHUB_SERVER_URL == https://github.com ]] || return
  # A fork's pull request can read the default branch's caches.
  ! grep -qsiE '^[^#]*(install_env|extends)' .loop/config.yml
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

# A restore that broke off may have left some of the files, under names that promise all.
tidy() {
  [[ $RESTORED_TOOLS ]] || discard "$FOLDER/loopbot-tools"
  [[ $RESTORED_INSTALL ]] || discard "$FOLDER/loopbot-install"
  [[ $RESTORED_RESULTS ]] || discard "$FOLDER/loopbot-results"
}

discard() {
  [[ -d $1 ]] || return 0
  chmod -R u+rwX "$1" # Go's downloads are read-only
  rm -rf "$1"
}

# By what they hold, so that an idle run uploads nothing.
name() {
  cd "$FOLDER"
  export LC_ALL=C
  # A part of the install is never changed once it is written, so its name stands for its content.
  offer install "$RESTORED_INSTALL" "$(ls -d loopbot-install/*/* 2> /dev/null)"
  offer tools "$RESTORED_TOOLS" "$(sha256sum loopbot-tools/*/builds.json 2> /dev/null)"
  offer results "$RESTORED_RESULTS" "$(find loopbot-results -type f -exec sha256sum {} + 2> /dev/null | sort)"
}

offer() {
  local entry=$1 restored=$2 listing=$3 key
  key=$PREFIX$entry-$(digest <<< "$listing")-
  [[ $listing && $restored != "$key"* ]] || return 0
  # The newest entry is the one restored, and none can be replaced: an install that comes back needs a new key.
  echo "$entry=$key$(digest <<< "$restored")" >> "$GITHUB_OUTPUT"
}

"$1"
