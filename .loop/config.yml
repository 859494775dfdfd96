install:
  - uv sync --quiet --extra test --extra lint --no-install-project
install_from: [/pyproject.toml]
setup:
  - uv sync --quiet --extra test --extra lint
gates:
  v0:
    - uv run --no-sync ruff check .
    - uv run --no-sync ruff format --check .
    - uv run --no-sync lint-imports
    - uv run --no-sync mypy
  v1:
    # Tests that need Gitea, act or npm packages skip here. The CI workflow runs them on the pull request.
    - uv run --no-sync pytest -q -n auto --junitxml={report}
focused: uv run --no-sync pytest -q --junitxml={report} {tests}
tests: ["tests/**"]
# The workflow runs these with the repository's secrets, and other repositories copy them.
protected: [action.yml, "action/**", requirements.txt, "ci-templates/**", ".ci/**"]
limits:
  gate_minutes: 20
