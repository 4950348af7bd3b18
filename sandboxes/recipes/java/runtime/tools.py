"""Puts the JDK, Maven or Gradle, and the commands that start them offline, into /opt/env. Runs in a sandbox."""

import io
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

ENV = Path("/opt/env")
FILES = Path("/fullbench")

_MAVEN_SETTINGS = """<settings><mirrors><mirror>
<id>central</id><mirrorOf>*</mirrorOf><url>${env.FULLBENCH_MIRROR}/-</url>
</mirror></mirrors></settings>
"""
_EXTENSION_DESCRIPTOR = """<component-set><components><component>
<role>org.apache.maven.AbstractMavenLifecycleParticipant</role><role-hint>fullbench</role-hint>
<implementation>fullbench.MavenExtension</implementation>
</component></components></component-set>
"""
# These take precedence over the project's own gradle.properties.
_GRADLE_PROPERTIES = """org.gradle.jvmargs=-Xmx2g -Xss4m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dfile.encoding=UTF-8
org.gradle.caching=true
org.gradle.configuration-cache=false
org.gradle.unsafe.configuration-cache=false
org.gradle.unsafe.isolated-projects=false
org.gradle.configureondemand=false
org.gradle.parallel=false
org.gradle.vfs.watch=false
org.gradle.welcome=never
org.gradle.warning.mode=none
org.gradle.dependency.verification=off
org.gradle.java.installations.auto-download=false
kotlin.compiler.execution.strategy=in-process
"""


def install_tools(tool: str, distribution: bytes | None, maven_wrapper_url: str) -> None:
    """Installs the build tool from its distribution's archive. With no archive, Gradle is the toolchain's."""
    (ENV / "bin").mkdir(exist_ok=True)
    _install_jdk()
    if distribution is None:
        launcher = next(Path("/opt/gradle").glob("**/lib/gradle-launcher-*.jar"))
        (ENV / tool).symlink_to(launcher.parent.parent)
    else:
        _unpack(distribution, ENV / tool)
    if tool == "maven":
        _set_up_maven(maven_wrapper_url)
    else:
        _set_up_gradle()


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    """Writes texts into a folder by their relative paths. A text that starts with `#!` becomes executable."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        path.chmod(0o755 if text.startswith("#!") else 0o644)


def start_repository(folder: Path) -> None:
    """Makes a folder a git repository with one empty commit, unless it is one. Many builds ask git for a version."""
    if not (folder / ".git").exists():
        git = ["git", "-C", str(folder), "-c", "user.name=Fullbench", "-c", "user.email=fullbench@fullbench.invalid"]
        subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=False)
        subprocess.run([*git, "commit", "--quiet", "--allow-empty", "--message=Starting point"], check=False)


def _install_jdk() -> None:
    """Makes /opt/env/jdk, a copy of the JDK in links, whose `java` hands a project's wrapper over to our commands."""
    home = Path("/opt/openjdk/bin/javac").resolve().parent.parent
    (ENV / "real-jdk").symlink_to(home)
    (ENV / "jdk/bin").mkdir(parents=True)
    for path in (*home.iterdir(), *(home / "bin").iterdir()):
        name = path.relative_to(home)
        if str(name) not in ("bin", "bin/java"):
            (ENV / "jdk" / name).symlink_to(path)
    write_files(ENV, {"jdk/bin/java": (FILES / "java.sh").read_text()})


def _unpack(archive: bytes, target: Path) -> None:
    """Unpacks a zip or tar archive that holds one folder, as `target`."""
    with tempfile.TemporaryDirectory() as folder:
        if archive.startswith(b"PK"):
            zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
        else:
            with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
                tar.extractall(folder, filter="data")
        shutil.move(next(Path(folder).iterdir()), target)
    for script in (target / "bin").iterdir():
        script.chmod(0o755)
    for name in ("docs", "src"):
        shutil.rmtree(target / name, ignore_errors=True)


def _set_up_maven(wrapper_url: str) -> None:
    command = (FILES / "mvn.sh").read_text()
    files = {
        "bin/mvn": command,
        "maven/conf/settings.xml": _MAVEN_SETTINGS,
        "maven-extension/META-INF/plexus/components.xml": _EXTENSION_DESCRIPTOR,
    }
    if wrapper_url:
        files[f"maven-home/{_maven_wrapper_folder(wrapper_url)}/bin/mvn"] = command
    write_files(ENV, files)
    javac = [f"{ENV}/real-jdk/bin/javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-nowarn"]
    paths = ["-cp", f"{ENV}/maven/lib/*", "-d", f"{ENV}/maven-extension", f"{FILES}/MavenExtension.java"]
    subprocess.run([*javac, *paths], check=True)


def _maven_wrapper_folder(url: str) -> str:
    """Returns the folder in MAVEN_USER_HOME where `mvnw` looks for Maven. Its name is the URL's Java hash code."""
    hash_code = 0
    for character in url:
        hash_code = (hash_code * 31 + ord(character)) % 2**32
    name = url.rpartition("/")[2].rpartition(".")[0].removesuffix("-bin")
    return f"wrapper/dists/{name}/{hash_code:x}"


def _set_up_gradle() -> None:
    files = {
        "bin/gradle": (FILES / "gradle.sh").read_text(),
        "gradle-home/init.d/fullbench.gradle": (FILES / "init.gradle").read_text(),
        "gradle-home/gradle.properties": _GRADLE_PROPERTIES,
    }
    write_files(ENV, files)
