"""What the configurer is told."""

from collections import Counter
from collections.abc import Mapping, Sequence

from loopbot.core.settings.extends import SharedFile
from loopbot.core.text import some_lines
from loopbot.core.threads import Diagnosis
from loopbot.proof import paths
from loopbot.render import briefs
from loopbot.setup.replay import Site

MOST_CI_FILES, CI_CHARACTERS = 4, 8000
_LAID_OVER = "Keep `extends`. Your file is laid over these: mappings merge, lists replace, and `null` lifts."


def opening(
    site: Site,
    draft: str,
    shared: Mapping[SharedFile, bytes],
    checks: Sequence[Diagnosis],
    from_people: Sequence[str],
) -> str:
    store, commit = site.folder.store, site.upstream.commit
    files = list(store.listing(commit))
    at_the_top = Counter(path.partition("/")[0] + "/" * ("/" in path) for path in files)
    listed = [
        f"{name} ({number} files)" if name.endswith("/") else name for name, number in at_the_top.items()
    ]
    ci_files = [path for path in files if _is_a_ci_file(path)]
    texts = {
        path: data.decode(errors="replace") for path, data in store.files(commit, ci_files[:100]).items()
    }
    likeliest = sorted(texts, key=lambda path: -texts[path].count("test"))[:MOST_CI_FILES]
    shown = [briefs.data(path, texts[path], CI_CHARACTERS) for path in likeliest]
    if others := [path for path in ci_files if path not in likeliest]:
        shown.append(briefs.data("other CI files", some_lines(others, 40)))
    under = [
        briefs.data(str(file), data.decode(errors="replace"), CI_CHARACTERS) for file, data in shared.items()
    ]
    parts = {
        "The draft": draft or "It is empty.",
        "What it extends": "\n".join([_LAID_OVER, *under]) if under else "",
        "What the judge saw": seen(checks),
        "From the maintainers": briefs.bullets(from_people),
        "The top of the repository": briefs.data("git", some_lines(listed, 150)),
        "Its CI": "\n".join(shown) or "It has no CI files.",
    }
    return briefs.sections(parts)


def seen(checks: Sequence[Diagnosis]) -> str:
    shown = [each.in_words for each in checks if each.name != "sandbox"]
    return briefs.data("the judge", "\n".join(shown), 24_000)


def _is_a_ci_file(path: str) -> bool:
    is_a_script = path.endswith((".yml", ".yaml", "Jenkinsfile"))
    return is_a_script and paths.matches(path, paths.CI_FILES) and "loop" not in path
