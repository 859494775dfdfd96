"""A project's settings, and the scripts that they run."""

import json

from benchmarks.soundness.features import COPYING
from benchmarks.soundness.project import BANNER, Package, Project

SETTINGS = ".loop/config.yml"
UNBUILDABLE = "FIXME"  # the build refuses a source with this in it, as a compiler would a wrong type
ENV = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "npm_config_offline": "true",
    "npm_config_audit": "false",
    "npm_config_update_notifier": "false",
}


def command_files(project: Project, knows_install_from: bool) -> dict[str, str]:
    settings = _settings(project)
    if not knows_install_from:
        settings.pop("install_from", None)
    files = {
        SETTINGS: json.dumps(settings, indent=2) + "\n",  # JSON is YAML, and the oracle can read it unaided
        ".gitignore": ".venv/\nnode_modules/\ndist/\n__pycache__/\n.pytest_cache/\n",
    }
    for package in project.packages:
        files |= _wrapper(project, package)
    return files | _scripts(project) | _npm_files(project)


def _settings(project: Project) -> dict:
    features = project.features
    settings = {"env": ENV, "limits": {"mutant_minutes": 0}, **_installing(project)}
    if setup := settings.pop("setup", []) + _tools(project, "setup"):
        settings["setup"] = setup
    if features.packages == "none":
        settings |= _gates(project, project.core)
    else:
        core, web = (_gates(project, package) for package in project.packages)
        needs = {"needs": ["packages/core"]} if features.packages == "declared" else {}
        settings["packages"] = {"packages/core": core, "packages/web": web | needs}
    if quick := _tools(project, "v0"):
        settings["gates"] = {"v0": quick} | settings.get("gates", {})
    return settings


def _installing(project: Project) -> dict:
    features = project.features
    if features.install == "none":
        return {}
    npm = features.install == "postinstall"
    deps, own = "sh tools/deps.sh", "sh tools/own.sh"
    whole = ["npm ci", deps] if npm else [deps, own]
    if features.install_from == "none":
        return {"install": whole}
    listed = ["/tools/", "/deps/", *(["/package.json", "/package-lock.json"] if npm else [])]
    if features.install_from == "split":
        return {
            "install": ["npm ci --ignore-scripts", deps] if npm else [deps],
            "install_from": listed,
            "setup": ["npm run postinstall" if npm else own],
        }
    if features.install_from == "wide":
        listed.append(f"/{project.core.folder}src/")
    return {"install": whole, "install_from": listed}


def _tools(project: Project, place: str, to_root: str = "") -> list[str]:
    places = {"build": project.features.build, "generate": project.features.generate}
    return [f"sh {to_root}tools/{name}.sh" for name, where in places.items() if where == place]


def _steps(project: Project, package: Package, report: str) -> list[str]:
    """The runs of the first `v1` gate. `report` has a `%s` for the folder's name."""
    features, language = project.features, project.language
    first = f"tests/{language.test_file('main')}" if features.one_file else language.every_test("tests")
    runs = {"tests": first}
    if features.integ == "step" and package == project.core:
        runs["integ"] = language.every_test("integ")
    return [language.runner(report % name, tests, features.bail) for name, tests in runs.items()]


def _gates(project: Project, package: Package) -> dict:
    features, language = project.features, project.language
    pretest = _tools(project, "pretest", package.to_root)

    def direct(tests: str) -> str:
        return " && ".join([*pretest, language.runner("{report}", tests, features.bail)])

    if features.wrapper == "direct":
        gates = [" && ".join(pretest + _steps(project, package, "{report_dir}/%s.xml"))]
    else:
        call = {"npm": "npm test", "ci.py": "python ci.py", "shell": "sh ci.sh", "make": "make test"}
        gates = ["REPORTS={report_dir} " + call[features.wrapper]]
    if features.integ == "gate" and package == project.core:
        gates.append(direct(language.every_test("integ")))
    return {"gates": {"v1": gates}} | ({"focused": direct("{tests}")} if features.focused else {})


def _wrapper(project: Project, package: Package) -> dict[str, str]:
    steps = _tools(project, "pretest", package.to_root) + _steps(project, package, "${REPORTS}/%s.xml")
    match project.features.wrapper:
        case "shell":
            return {package.folder + "ci.sh": "\n".join(["set -e", *steps, ""])}
        case "make":
            return {package.folder + "Makefile": "\n\t".join([".PHONY: test\ntest:", *steps]) + "\n"}
        case "ci.py":
            loop = f"for step in {steps!r}:\n    if code := subprocess.call(step, shell=True):\n        sys.exit(code)\n"
            return {package.folder + "ci.py": "import subprocess\nimport sys\n\n" + loop}
    return {}


def _npm_files(project: Project) -> dict[str, str]:
    features = project.features
    if features.language != "javascript":
        return {}
    scripts: dict[str, dict] = {"": {}} | {package.folder: {} for package in project.packages}
    if features.install == "postinstall":
        scripts[""]["postinstall"] = "sh tools/own.sh"
    for package in project.packages if features.wrapper == "npm" else ():
        if pretest := _tools(project, "pretest", package.to_root):
            scripts[package.folder]["pretest"] = " && ".join(pretest)
        scripts[package.folder]["test"] = " && ".join(_steps(project, package, "${REPORTS}/%s.xml"))
    files = {f"{folder}package.json": {"private": True, "scripts": own} for folder, own in scripts.items()}
    files["package-lock.json"] = {"lockfileVersion": 3, "requires": True, "packages": {"": {}}}
    return {path: json.dumps(content, indent=2) + "\n" for path, content in files.items()}


def _scripts(project: Project) -> dict[str, str]:
    """They are in shell, which starts in a millisecond."""
    features, language = project.features, project.language

    def make(module: str, folder: str, *checks: str, verbatim: bool = False) -> list[str]:
        source, target = project.path(module), f"{folder}/{module}{language.suffix}"
        write = f"{{ echo '{language.comment} {BANNER}'; cat {source}; }} > {target}"
        return [
            f"[ -e {source} ] || exit {0 if features.lenient else 1}",
            *checks,
            f"mkdir -p {folder}",
            f"cp {source} {target}" if verbatim else write,
        ]

    scripts = {}
    if features.install != "none":
        # Not verbatim, or every install would hold a copy of a tracked file, and be easy to see through.
        scripts["deps"] = make("vendored", language.library)
    if features.install in COPYING:
        scripts["own"] = make("installed", language.library, verbatim=features.install == "copies")
    if features.install == "editable":
        scripts["own"] = [language.link(project.core.folder + "src")]
    if features.build != "none":
        source = project.path("built")
        checks = [f"if grep {UNBUILDABLE} {source}; then exit 1; fi"]
        if features.build_since != "none":
            ask = f"changed=$(git diff --name-only {features.build_since} -- {source})"
            checks = [ask, '[ -n "$changed" ] || exit 0', *checks]
        scripts["build"] = make("built", project.core.folder + "dist", *checks)
    if features.generate != "none":
        scripts["generate"] = make("generated", project.core.folder + "gen")
    start = ["set -e", 'cd "$(dirname "$0")/.."']
    return {f"tools/{name}.sh": "\n".join([*start, *lines, ""]) for name, lines in scripts.items()}
