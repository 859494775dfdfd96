name: loopbot
description: Works through a repository's backlog and opens pull requests that it has proved.
branding:
  icon: repeat
  color: green

inputs:
  command:
    description: "`run` for one iteration, `verify` to prove a pull request, or `doctor` to check the set-up."
    default: run
  arguments:
    description: More arguments for the command, split at white space, such as `--strict` or `--item issue-12`.
    default: ""
  token:
    description: The forge token. Pull requests that the job's own token opens do not start CI by themselves.
    default: ${{ github.token }}
  login:
    description: The token's account. Needed for an App's token, as `APP[bot]`.
    default: ""
  anthropic-api-key:
    description: The model's key. `verify` needs none.
    default: ""
  signing-key:
    description: A private SSH key with no passphrase, plain or in Base64, that signs every commit. Empty for none.
    default: ""
  federation-rule-id:
    description: "In place of a key, sign in by OIDC under this rule. The job needs `id-token: write`."
    default: ""
  organization-id:
    description: For OIDC, the Anthropic organization.
    default: ""
  service-account-id:
    description: For OIDC, the service account.
    default: ""
  workspace-id:
    description: The Anthropic workspace, for a key that belongs to none, or an OIDC rule that has several.
    default: ""
  cloud:
    description: "`true` also installs the libraries that Bedrock and Vertex need."
    default: "false"
  cache:
    description: >-
      Whether to keep `tools`, and the base's install and results, in the Actions cache. `auto` does so only where no pull request
      can write what another job trusts, or read private packages.
    default: auto
  keep-trace:
    description: "`false` uploads no transcripts. Whoever can read the repository can read its artifacts."
    default: "true"

outputs:
  outcome:
    description: After `run`, one of shipped, waiting, failed, stuck and idle.
    value: ${{ steps.loopbot.outputs.outcome }}
  item:
    description: The item that it worked on.
    value: ${{ steps.loopbot.outputs.item }}
  tier:
    description: The tier that the change reached, V0 to V3.
    value: ${{ steps.loopbot.outputs.tier }}
  pull-request:
    description: The pull request that it opened or updated.
    value: ${{ steps.loopbot.outputs.pull-request }}
  cost:
    description: In US dollars; empty for a model with no known price.
    value: ${{ steps.loopbot.outputs.cost }}
  trace:
    description: The folder of transcripts; empty if the run wrote none.
    value: ${{ steps.trace.outputs.folder }}

runs:
  using: composite
  steps:
    - name: Look for the project's own uv
      id: uv
      shell: bash
      run: if command -v uv > /dev/null; then echo found=true >> "$GITHUB_OUTPUT"; fi

    - if: steps.uv.outputs.found != 'true'
      uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
      with:
        version: 0.12.4 # setup-uv verifies only the versions that it has checksums for
        working-directory: ${{ github.action_path }} # so that loopbot's requirements key the cache
        cache-suffix: loopbot
        add-problem-matchers: false
        # Another server's token is nothing to send to github.com.
        github-token: ${{ github.server_url == 'https://github.com' && github.token || '' }}

    - name: Install loopbot
      id: install
      shell: bash
      env:
        CLOUD: ${{ inputs.cloud }}
        SIGNS: ${{ inputs.signing-key != '' || env.LOOPBOT_SIGNING_KEY != '' }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - name: Choose a cache
      id: cache
      shell: bash
      env:
        WANTED: ${{ inputs.cache }}
        COMMAND: ${{ inputs.command }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        MATRIX: ${{ toJSON(matrix) }}
      run: bash "$GITHUB_ACTION_PATH/action/cache.sh" choose

    - id: restore-tools
      if: steps.cache.outputs.folder
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.cache.outputs.folder }}/loopbot-tools
        key: ${{ steps.cache.outputs.prefix }}tools-
        restore-keys: ${{ steps.cache.outputs.prefix }}tools-

    - id: restore-install
      if: steps.cache.outputs.folder
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.cache.outputs.folder }}/loopbot-install
        key: ${{ steps.cache.outputs.prefix }}install-
        restore-keys: ${{ steps.cache.outputs.prefix }}install-

    - id: restore-results
      if: steps.cache.outputs.folder
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.cache.outputs.folder }}/loopbot-results
        key: ${{ steps.cache.outputs.prefix }}results-
        restore-keys: ${{ steps.cache.outputs.prefix }}results-

    - name: Discard what was restored in part
      if: steps.cache.outputs.folder
      shell: bash
      env:
        FOLDER: ${{ steps.cache.outputs.folder }}
        RESTORED_TOOLS: ${{ steps.restore-tools.outputs.cache-matched-key }}
        RESTORED_INSTALL: ${{ steps.restore-install.outputs.cache-matched-key }}
        RESTORED_RESULTS: ${{ steps.restore-results.outputs.cache-matched-key }}
      run: bash "$GITHUB_ACTION_PATH/action/cache.sh" tidy

    - name: Run loopbot
      id: loopbot
      shell: bash
      env:
        FOLDER: ${{ steps.install.outputs.folder }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        QUEUE_BASE_SHA: ${{ github.event.merge_group.base_sha }}
        QUEUE_BASE_REF: ${{ github.event.merge_group.base_ref }}
        LOOPBOT_TOKEN: ${{ inputs.token }}
        LOOPBOT_CACHE: ${{ steps.cache.outputs.folder || env.LOOPBOT_CACHE }}
        LOOPBOT_LOGIN: ${{ inputs.login || env.LOOPBOT_LOGIN }}
        LOOPBOT_SIGNING_KEY: ${{ inputs.signing-key || env.LOOPBOT_SIGNING_KEY }}
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        ANTHROPIC_FEDERATION_RULE_ID: ${{ inputs.federation-rule-id }}
        ANTHROPIC_ORGANIZATION_ID: ${{ inputs.organization-id }}
        ANTHROPIC_SERVICE_ACCOUNT_ID: ${{ inputs.service-account-id }}
        ANTHROPIC_WORKSPACE_ID: ${{ inputs.workspace-id || env.ANTHROPIC_WORKSPACE_ID }}
      # A cancelled job's signals go to this process alone.
      run: exec bash "$GITHUB_ACTION_PATH/action/run.sh"

    - name: Look for news in the cache
      id: news
      if: ${{ !cancelled() && steps.cache.outputs.folder }}
      shell: bash
      env:
        FOLDER: ${{ steps.cache.outputs.folder }}
        PREFIX: ${{ steps.cache.outputs.prefix }}
        RESTORED_TOOLS: ${{ steps.restore-tools.outputs.cache-matched-key }}
        RESTORED_INSTALL: ${{ steps.restore-install.outputs.cache-matched-key }}
        RESTORED_RESULTS: ${{ steps.restore-results.outputs.cache-matched-key }}
      run: bash "$GITHUB_ACTION_PATH/action/cache.sh" name

    - if: ${{ !cancelled() && steps.news.outputs.tools }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.cache.outputs.folder }}/loopbot-tools
        key: ${{ steps.news.outputs.tools }}

    - if: ${{ !cancelled() && steps.news.outputs.install }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.cache.outputs.folder }}/loopbot-install
        key: ${{ steps.news.outputs.install }}

    - if: ${{ !cancelled() && steps.news.outputs.results }}
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.cache.outputs.folder }}/loopbot-results
        key: ${{ steps.news.outputs.results }}

    - name: Look for a trace
      id: trace
      if: always() && steps.install.outputs.folder
      shell: bash
      env:
        TRACE: ${{ steps.install.outputs.folder }}/trace
      run: if [ -d "$TRACE" ]; then echo "folder=$TRACE" >> "$GITHUB_OUTPUT"; fi

    # This action refuses every other server. There, upload the `trace` output yourself.
    - if: always() && steps.trace.outputs.folder && inputs.keep-trace == 'true' && github.server_url == 'https://github.com'
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.install.outputs.name }}
        path: ${{ steps.trace.outputs.folder }}
        retention-days: 14
