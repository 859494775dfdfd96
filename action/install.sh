#!/usr/bin/env bash
# Installs loopbot's pinned dependencies into a private folder, and makes the sandbox possible.
set -euo pipefail

# Only a GitHub-hosted machine is ours to change. If this fails, loopbot says what the sandbox lacks.
allow_bubblewrap() {
  [[ ${RUNNER_ENVIRONMENT:-} == github-hosted && $EUID != 0 ]] || return 0
  sudo -n sysctl -qw kernel.apparmor_restrict_unprivileged_userns=0 || true
  command -v bwrap && return
  local install=(sudo -n apt-get install -qy --no-install-recommends bubblewrap)
  "${install[@]}" || { sudo -n apt-get update -q && "${install[@]}"; } || true
}

# GitHub's machines have it, and a job's own container may not. If this fails, loopbot says what is missing.
provide_ssh_keygen() {
  [[ ${SIGNS:-} == true && $EUID == 0 && (-e /.dockerenv || -e /run/.containerenv) ]] || return 0
  command -v ssh-keygen && return
  { apt-get update -q && apt-get install -qy --no-install-recommends openssh-client; } || true
}

# The job's first Python is the project's, and may be one for which a pinned dependency has no wheel.
choose_python() {
  for python in $(type -ap python3 python3.1{1..4}); do
    case $("$python" -I -c 'import sysconfig; print(sysconfig.get_config_var("SOABI"))' 2> /dev/null) in
      cpython-31[1-4]-*-gnu) echo "$python" && return ;;
    esac
  done
  echo cpython@3.13 # which uv downloads if need be
}

if [[ $(uname) != Linux ]]; then
  echo "loopbot: The sandbox needs Linux. Use \`runs-on: ubuntu-latest\`." >&2
  exit 2
fi
allow_bubblewrap > /dev/null &
provide_ssh_keygen > /dev/null &

folder=$(mktemp -d "$RUNNER_TEMP/loopbot-XXXXXX")
requirements=(-r requirements.txt)
[[ $CLOUD != true ]] || requirements+=(-r action/requirements-cloud.txt)

cd "$GITHUB_ACTION_PATH"
# What the job tells uv about the project's versions is not meant for loopbot's. Its mirror is.
unset UV_CONSTRAINT UV_OVERRIDE UV_EXCLUDE_NEWER UV_MANAGED_PYTHON UV_NO_MANAGED_PYTHON UV_PYTHON_PREFERENCE
uv venv --quiet --no-config --no-project --python "$(choose_python)" "$folder/venv"
# No bytecode: compiling all of it takes longer than compiling what a run imports.
uv pip install --quiet --no-config --python "$folder/venv" --require-hashes --only-binary :all: "${requirements[@]}"
# loopbot itself runs from this folder, so nothing is built.
packages=("$folder"/venv/lib/python*/site-packages)
pwd > "${packages[0]}/loopbot.pth"

printf 'folder=%s\nname=%s\n' "$folder" "trace-${folder##*/}" >> "$GITHUB_OUTPUT"
wait
