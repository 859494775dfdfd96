"""Java. `init` does not detect it, and it has no canary."""

from loopbot.proof.languages.language import Language
from loopbot.sandbox.toolchains import Toolchain


class Java(Language):
    suffixes = (".java",)
    toolchain = Toolchain(homes={"JAVA_HOME": ""})
    steering = ("pom.xml", "build.gradle*")
