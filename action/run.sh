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
  verify) words=(${GITHUB_BASE_REF:+"--base=$GITHUB_BASE_REF"} "${words[@]}") ;;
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
