"""Having pytest run the tests of a project that is used to Django's own runner."""

import posixpath
import re
import shlex

from loopbot.proof.languages.project import Project
from loopbot.proof.languages.python import usage
from loopbot.proof.languages.shell import values_of

_SCRIPTS = ("manage.py", "runtests.py")
_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["'](?:,|\] =)\s*["']([\w.]+)""")


def pytest_options(project: Project) -> list[str]:
    """Empty if there are no settings to be found, or if its CI runs pytest already."""
    if usage.pytest_runs(project):
        return []
    runs, folder = usage.test_runs(project), _folder_of_the_script(project)
    in_ci = [value for run in runs for value in values_of(run.words, "--settings")]
    usual = _SETTINGS.findall(project.at(folder).text(*_SCRIPTS))
    module = next((each for each in (*in_ci, *usual) if re.fullmatch(r"[\w.]+", each)), "")
    if not module:
        return []
    options = [f"--ds={module}", "-o 'python_files=test*.py'"]
    options += [] if folder == "." else [f"-o {shlex.quote(f'pythonpath={folder}')}"]
    tags = [tag for run in runs[:1] for tag in values_of(run.words, "--exclude-tag") if tag.isidentifier()]
    return options + ([f"-m {shlex.quote(' and '.join(f'not {tag}' for tag in tags))}"] if tags else [])


def _folder_of_the_script(project: Project) -> str:
    """A reusable app keeps a project for its tests in a folder."""
    if project.having(*_SCRIPTS):
        return "."
    is_used = any(name in each.text for each in project.ci_commands for name in _SCRIPTS)
    folders = [each for each in project.folders_with(*_SCRIPTS) if is_used and not posixpath.dirname(each)]
    own = [each for each in folders if not project.at(each).having("pyproject.toml", "setup.py")]
    return min(own, key=lambda folder: "test" not in folder, default=".")
