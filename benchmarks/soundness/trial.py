"""One case, from its features to its verdict."""

from pathlib import Path

from benchmarks.soundness.change import base_commits, change_commits
from benchmarks.soundness.features import Features
from benchmarks.soundness.oracle import fresh_clone
from benchmarks.soundness.processes import make_repository
from benchmarks.soundness.project import Project
from benchmarks.soundness.subject import Subject
from benchmarks.soundness.verdict import Verdict, judge


def generate(features: Features, folder: Path, knows_install_from: bool = True) -> Path:
    project, repository = Project(features), folder / "project"
    make_repository(repository, base_commits(project, knows_install_from), change_commits(project))
    return repository


def attempt(features: Features, subject: Subject, folder: Path) -> Verdict:
    repository = generate(features, folder, subject.knows_install_from)
    truth = fresh_clone(repository, folder / "oracle")
    return judge(features, truth, subject.ask(repository, features.cache))
