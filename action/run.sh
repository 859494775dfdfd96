#!/usr/bin/env bash
# Becomes loopbot. Its environment stays off PATH, where it would shadow the project's Python.
set -euo pipefail

refuse() {
  echo "loopbot: $1" >&2
  exit 2
}

python=("$FOLDER/venv/bin/python" -I) # -I: import nothing from the checkout
read -rd '' -a words <<< "$ARGUMENTS" || true
case $COMMAND in
  run | doctor) ;;
  verify)
    base=${GITHUB_BASE_REF:-}
    if [[ ${QUEUE_BASE_REF:-} ]]; then
      # In a merge queue a change starts from the entry ahead of it. That goes by the branch's name, for gates
      # that compare with it. A shallow checkout lacks the commit, and then the entries ahead are proved too.
      base=${QUEUE_BASE_REF#refs/heads/}
      git branch --force -- "$base" "$QUEUE_BASE_SHA" 2> /dev/null || true
    fi
    words=(${base:+"--base=$base"} "${words[@]}")
    ;;
  *) refuse "The action's \`command\` must be run, verify or doctor." ;;
esac

# These files steer later steps, and some runners let every user write them, the sandbox's included.
for file in "$GITHUB_ENV" "$GITHUB_PATH" "$GITHUB_OUTPUT"; do
  [[ ! -O $file ]] || chmod o-w "$file"
done

if [[ $ANTHROPIC_FEDERATION_RULE_ID ]]; then
  [[ $ANTHROPIC_ORGANIZATION_ID ]] || refuse "OIDC needs the action's \`organization-id\` too."
  [[ ${ACTIONS_ID_TOKEN_REQUEST_URL:-} ]] || refuse "OIDC needs \`id-token: write\` in the job's permissions."
  export ANTHROPIC_IDENTITY_TOKEN_FILE=$FOLDER/identity
  "${python[@]}" "$GITHUB_ACTION_PATH/action/identity.py" $$
fi

export LOOPBOT_TRACE=$FOLDER/trace
exec "${python[@]}" -m loopbot "$COMMAND" "${words[@]}"
