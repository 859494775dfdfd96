"""C#. It has a preset and its tests' paths, but no canary, and its mutants only undo hunks."""

import re

from loopbot.proof.languages.language import Language, stem_of
from loopbot.proof.languages.project import Project, Stack
from loopbot.sandbox.toolchains import Toolchain

_TEST = "dotnet test --no-restore --logger trx --results-directory {report_dir}"


class CSharp(Language):
    name = "C#"
    suffixes = (".cs",)
    toolchain = Toolchain(
        homes={"DOTNET_ROOT": ""},
        parts={"host/fxr": ("dotnet", "host", "packs", "sdk", "sdk-manifests", "shared")},
        download_caches=(r"home/\.nuget/packages",),
    )
    tests = ("*.Tests/", "*.Test/", "*.UnitTests/", "*Tests.cs")
    runnable = ("*Tests.cs", "*Test.cs")
    steering = ("*.csproj", "*.sln", "*.slnx", "Directory.*.props", "global.json", "*.runsettings")
    test_name = r"\bclass (\w+Tests?)\b"
    test_title = r"\[(?:Fact|Theory|Test|TestMethod)\b[^{;]{0,300}?(?:void|Task) (\w+)"

    def detect(self, project: Project) -> Stack | None:
        if not any(re.fullmatch(r"[^/]+\.(slnx?|csproj)", path) for path in project.files):
            return None
        projects = project.text(
            *sorted(path for path in project.files if path.endswith((".csproj", ".props")))
        )
        newest = max(map(int, re.findall(r"[>;]net(\d+)\.0", projects)), default=0)
        return Stack(
            name=".NET",
            tools=(f"dotnet={newest}" if newest else "dotnet",),
            install=("dotnet restore",),
            v1=(_TEST,),
            focused=_TEST + " --filter {names}",
        )

    def name_arguments(self, names: list[str]) -> list[str]:
        return ["|".join(f"FullyQualifiedName~{name}" for name in names)]

    def defines(self, path: str, source: str, test: str) -> bool:
        return stem_of(path) in test.split(".")
