"""Java. `init` does not detect it, and it has no canary."""

from loopbot.proof.languages.language import Language
from loopbot.sandbox.toolchains import Toolchain

_PROXY = (
    "-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} "
    "-Daether.connector.http.useSystemProperties=true"
)


class Java(Language):
    name = "Java"
    suffixes = (".java",)
    toolchain = Toolchain(
        homes={"JAVA_HOME": ""},
        parts={
            "bin/java": ("conf", "jmods", "jre", "release"),
            "bin/mvn": ("boot", "conf/logging"),
            "bin/gradle": (),
        },
        proxy_variables={"MAVEN_OPTS": _PROXY, "GRADLE_OPTS": _PROXY},
    )
    steering = ("pom.xml", "build.gradle*")
