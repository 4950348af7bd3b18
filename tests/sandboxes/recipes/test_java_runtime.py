"""The parts of the java recipe's sandbox programs that need no JVM."""

import hashlib
import io
import zipfile
from http.server import BaseHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.network import socket_servers
from sandboxes.recipes.java.runtime import build_files, canaries, downloads, install, poms, results
from sandboxes.recipes.java.runtime.mirror import Mirror
from sandboxes.recipes.java.runtime.releases import OwnReleases
from sandboxes.recipes.java.runtime.sources import Source
from tests.support.java import JUNIT_4, TESTNG, one_check, pom
from tests.support.registries import serving_index

NO_RELEASES = OwnReleases((), "", "")
# The stand-in index answers any path that ends like this.
ARCHIVE = "acme/-/acme-9.0.0.tgz"


def jar(*classes):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in classes:
            archive.writestr(f"{name}.class", "")
    return content.getvalue()


def merged(name, upstream, patched, **others):
    files = {path: text.encode() for path, text in others.items()}
    return build_files.merge({name: upstream.encode()}, {name: patched.encode(), **files})[name].decode()


@pytest.mark.parametrize(
    ("release", "version", "tag", "may_hold_fix"),
    [
        ("1.9.0", "1.10.0-SNAPSHOT", "", False),
        ("1.10", "1.10.0-SNAPSHOT", "", True),
        ("2.0", "1.10.0-SNAPSHOT", "v1.9.0", True),
        ("1.9.0", "", "rel/calc-1.9.0", False),
        ("2.0", "", "v2.0-rc1", True),
        ("1.9.0", "999-SNAPSHOT", "", True),
        ("1.0-SNAPSHOT", "2.0", "", True),
    ],
)
def test_a_release_may_hold_the_fix_unless_it_is_known_to_be_earlier(release, version, tag, may_hold_fix):
    assert OwnReleases({"acme/Calc"}, version, tag).may_hold_fix(jar("acme/Calc"), release) == may_hold_fix


def test_a_library_with_one_class_that_the_project_overrides_is_no_release():
    assert not OwnReleases({"lib/A"}, "1.0", "").may_hold_fix(jar("lib/A", "lib/B", "lib/C"), "2.0")


@pytest.fixture
def index(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine localhost login me password made-up-key\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.setattr(downloads.time, "sleep", lambda seconds: None)
    with serving_index(login="me:made-up-key") as served:
        monkeypatch.setenv("FULLBENCH_MAVEN_URL", served.url)
        yield served


def test_the_mirror_logs_in_to_the_index_and_locks_only_a_hash(index):
    mirror = Mirror(NO_RELEASES)
    status, content = mirror.answer(f"/-/{ARCHIVE}")
    assert status == 200
    assert mirror.locked == {ARCHIVE: {"sha256": hashlib.sha256(content).hexdigest()}}
    assert mirror.answer(f"/-/{ARCHIVE}.sha1") == (200, hashlib.sha1(content).hexdigest().encode())


def test_the_mirror_asks_the_build_s_own_repository_for_what_the_index_lacks(index):
    index.failing["acme"] = 404
    mirror = Mirror(NO_RELEASES)
    with serving_index() as other:
        mirror.answer(f"/{other.url.encode().hex()}/{ARCHIVE}")
    assert mirror.locked[ARCHIVE]["repository"] == other.url


def test_the_mirror_does_not_take_an_outage_for_a_missing_file(index, capsys):
    index.failing["acme"] = 502
    assert Mirror(NO_RELEASES).answer(f"/-/{ARCHIVE}")[0] != 404
    assert "HTTP 502" in capsys.readouterr().out


@pytest.fixture
def index_of_releases(monkeypatch):
    """An index that has no snapshot. Any other file is a jar with the class lib/Thing."""
    content = jar("lib/Thing")

    class Releases(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(404 if "SNAPSHOT" in self.path else 200)
            self.end_headers()
            self.wfile.write(content)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket_servers.serve_on_loopback(Releases) as port:
        monkeypatch.setenv("FULLBENCH_MAVEN_URL", f"http://127.0.0.1:{port}")
        yield content


def test_a_release_stands_in_for_a_missing_snapshot_only_on_request(index_of_releases):
    path = "acme/lib/2.0-SNAPSHOT/lib-2.0-SNAPSHOT.jar"
    mirror = Mirror(NO_RELEASES)
    assert mirror.answer(f"/-/{path}")[0] == 404
    assert mirror.lacks_snapshot
    mirror.replaces_snapshots = True
    assert mirror.answer(f"/-/{path}") == (200, index_of_releases)
    assert mirror.locked[path]["release_path"] == "acme/lib/2.0/lib-2.0.jar"


@pytest.mark.parametrize(
    ("file", "own_artifacts", "own_classes", "answer"),
    [
        pytest.param("lib-2.0-SNAPSHOT.jar", ["lib"], [], (404, b""), id="a module of the project"),
        pytest.param("lib-2.0-SNAPSHOT-tests.jar", [], [], (404, b""), id="a jar of tests"),
        pytest.param("lib-2.0-SNAPSHOT.jar", [], ["lib/Thing"], (200, jar()), id="the project's classes"),
    ],
)
def test_a_release_that_may_hold_the_fix_never_stands_in(index_of_releases, file, own_artifacts, own_classes, answer):
    mirror = Mirror(OwnReleases(own_classes, "3.0", ""), own_artifacts)
    mirror.replaces_snapshots = True
    assert mirror.answer(f"/-/acme/lib/2.0-SNAPSHOT/{file}") == answer


def test_a_file_that_changed_since_it_was_locked_is_refused(index, monkeypatch, tmp_path):
    monkeypatch.setattr(install.tools, "ENV", tmp_path)
    with pytest.raises(downloads.DownloadFailed, match="has changed"):
        install.install({"files": {ARCHIVE: {"sha256": "0" * 64}}})


def test_a_patched_pom_keeps_only_its_dependencies_of_product_code():
    more = "<properties><v>2.0</v></properties><build><plugins><plugin>steering</plugin></plugins></build>"
    patched = pom("a:added:${v}", "a:local:1:system", "a:listener:1:test", more=more)
    assert merged("pom.xml", pom(JUNIT_4), patched).count("<dependency>") == 2
    assert "<artifactId>added</artifactId><version>2.0</version>" in merged("pom.xml", pom(JUNIT_4), patched)
    assert "steering" not in merged("pom.xml", pom(JUNIT_4), patched)


def test_a_patch_may_use_a_test_dependency_in_product_code():
    assert "<scope>" not in merged("pom.xml", pom("a:b:1:test"), pom("a:b:1"))


def test_a_patch_that_breaks_a_pom_breaks_the_build():
    with pytest.raises(build_files.BrokenBuildFile):
        merged("pom.xml", pom(), "<project")


def test_a_patched_gradle_script_keeps_only_its_plain_dependencies():
    catalog = '[versions]\nv = "3"\n[libraries]\nmy-lib = { module = "a:listed", version.ref = "v" }\n'
    patched = """def v = '2'
dependencies { implementation "a:plain:$v"
    api(libs.my.lib)
    implementation files('steering.jar')
}
test.enabled = false"""
    script = merged("build.gradle", "// Upstream's.", patched, **{"gradle/libs.versions.toml": catalog})
    assert [line.partition("dependencies.add")[2] for line in script.splitlines()] == [
        "",
        '("implementation", "a:plain:2")',
        '("api", "a:listed:3")',
    ]


@given(st.text(st.sampled_from("a:'\"${}()\n; \\")))
def test_no_text_in_a_dependency_becomes_code_in_a_gradle_script(text):
    found = build_files.gradle_dependencies("build.gradle", {"build.gradle": f"api 'a:b:{text}'".encode()})
    assert all(set(notation[1:-1]) <= set("ab:") for _, notation in found.values())


@given(st.binary())
def test_no_bytes_after_a_pom_s_start_make_its_parser_raise(content):
    root = poms.parse(b"<project>" + content)
    assert root is None or root.tag == "project"


def test_a_pom_may_use_html_entities_and_may_not_define_its_own():
    content = b'<!DOCTYPE p [<!ENTITY big "xxxx">]><project><name>J&oslash;rn&big; &amp;</name></project>'
    assert poms.text_at(poms.parse(content), "name") == "Jrn &"


def test_only_top_level_classes_are_a_source_s_classes(tmp_path):
    text = 'package a.`in`\n// class No\nclass One { class Inner; val s = "} class No {" }\nval k = One::class\nobject Two\n'
    (tmp_path / "A.kt").write_text(text)
    assert Source(tmp_path / "A.kt").classes == ["a.in.One", "a.in.Two"]


def test_a_canary_uses_its_neighbours_framework_and_assertions_and_runs_after_them(tmp_path):
    (tmp_path / "ZebraTest.java").write_text(one_check("ZebraTest", 1, 1, TESTNG))
    canary = canaries.write_canary("word", [Source(tmp_path / "ZebraTest.java")])
    assert "@org.testng.annotations.Test" in canary.code
    assert "org.testng.Assert.assertEquals(1, 2); return;" in canary.code
    assert canary.classes[0] > "acme.ZebraTest"


@pytest.mark.parametrize(
    ("folder", "is_replaced"),
    [
        ("target/classes/org/junit", True),
        ("build/classes/kotlin/main/kotlin/test", True),
        ("build/classes/kotlin/test/acme", False),
        ("target/classes/org/mockito", False),
        (".gradle/8.11/accessors/classes/org/gradle/accessors", False),
    ],
)
def test_only_product_classes_in_another_s_test_library_replace_it(tmp_path, folder, is_replaced):
    (tmp_path / folder).mkdir(parents=True)
    assert bool(canaries.find_replaced_library(tmp_path, ["org/mockito"])) == is_replaced


def test_each_invocation_in_a_surefire_report_has_its_own_stable_name(tmp_path):
    folder = tmp_path / "work/core/reports-default-test"
    folder.mkdir(parents=True)
    (folder / "TEST-Cut.xml").write_text("<testsuite><testc")
    (folder / "TEST-A.xml").write_text("""<testsuite name="A">
        <testcase classname="A" name="adds[java.lang.Object@1b2c3d4e, 1](2)"><failure/></testcase>
        <testcase classname="A" name="same[acme.Sum@7f31245a]"/>
        <testcase classname="A" name="same[acme.Sum@6d6f6e28]"><skipped message="Not today"/></testcase>
    </testsuite>""")
    assert [(result.name, result.status, result.skip_reason) for result in results.read_surefire(tmp_path)] == [
        ("adds[2]", "failed", ""),
        ("same[acme.Sum]", "passed", ""),
        ("same[acme.Sum] #2", "skipped", "Not today"),
    ]
