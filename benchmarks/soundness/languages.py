"""How each language spells a module, a test and its runner's command."""

from collections.abc import Mapping

SITE = ".venv/lib/site-packages"


class Python:
    suffix = ".py"
    comment = "#"
    library = SITE
    math = ""  # what comes before `min` and `max`
    coin = "random.random() > 0.4"
    header = "import random\nimport uuid\n\nimport pytest\n"

    def module(self, functions: Mapping[str, str]) -> str:
        return "\n\n".join(f"def {name}(n):\n    return {value}\n" for name, value in functions.items())

    def load(self, name: str, folder: str, core: str) -> str:
        """With no folder, it is an installed one. `conftest.py` has put `core` on the path."""
        return f"from {folder} import {name}\n" if folder else f"import {name}\n"

    def load_built_or_source(self, core: str) -> str:
        return "try:\n    from dist import built\nexcept ImportError:\n    from src import built\n"

    def test(self, name: str, claim: str) -> str:
        return f"def test_{name}(): assert {claim}\n"

    def test_with_random_name(self, claim: str) -> str:
        return f'@pytest.mark.parametrize("key", [str(uuid.uuid4())])\ndef test_key(key): assert {claim}\n'

    def test_of_build(self, name: str, core: str) -> str:
        return f"def test_{name}():\n    from dist.built import twice\n    assert twice(1) == 2\n"

    def test_file(self, name: str) -> str:
        return f"test_{name}.py"

    def every_test(self, folder: str) -> str:
        return folder

    def runner(self, report: str, tests: str, bail: bool) -> str:
        return f"python -m pytest -q{' -x' * bail} --junitxml={report} {tests}"

    def package_files(self, root: str, core: str) -> dict[str, str]:
        # This stands in for a virtual environment, which would take longer to make than a case may.
        conftest = (
            "import site\nimport sys\nfrom pathlib import Path\n\nhere = Path(__file__).parent\n"
            f'site.addsitedir(str(here / "{root}{SITE}"))\n'
            f'sys.path.insert(0, str((here / "{core or "."}").resolve()))\n'
        )
        return {"pytest.ini": "[pytest]\n", "conftest.py": conftest}

    def link(self, folder: str) -> str:
        return f'echo "$PWD/{folder}" > {SITE}/editable.pth'


class JavaScript:
    suffix = ".js"
    comment = "//"
    library = "node_modules"
    math = "Math."
    coin = "Math.random() > 0.4"
    header = 'const assert = require("node:assert");\nconst { test } = require("node:test");\n'

    def module(self, functions: Mapping[str, str]) -> str:
        return "".join(f"exports.{name} = (n) => {value};\n" for name, value in functions.items())

    def load(self, name: str, folder: str, core: str) -> str:
        """With no folder, it is an installed one. `core` is the way there from the test's package."""
        installed = "core/direct" if name == "direct" else name
        return f'const {name} = require("{f"../{core}{folder}/{name}" if folder else installed}");\n'

    def load_built_or_source(self, core: str) -> str:
        dist, source = (f'require("../{core}{folder}/built")' for folder in ("dist", "src"))
        return f"let built;\ntry {{ built = {dist}; }} catch {{ built = {source}; }}\n"

    def test(self, name: str, claim: str) -> str:
        return f'test("{name}", () => assert.ok({claim}));\n'

    def test_with_random_name(self, claim: str) -> str:
        return f"test(`key ${{crypto.randomUUID()}}`, () => assert.ok({claim}));\n"

    def test_of_build(self, name: str, core: str) -> str:
        return self.test(name, f'require("../{core}dist/built").twice(1) == 2')

    def test_file(self, name: str) -> str:
        return f"{name}.test.js"

    def every_test(self, folder: str) -> str:
        return f"{folder}/*.test.js"

    def runner(self, report: str, tests: str, bail: bool) -> str:
        return f"node --test --test-reporter=junit --test-reporter-destination={report} {tests}"

    def package_files(self, root: str, core: str) -> dict[str, str]:
        return {}

    def link(self, folder: str) -> str:
        return f"ln -sfn ../{folder} node_modules/core"


LANGUAGES = {"python": Python(), "javascript": JavaScript()}
