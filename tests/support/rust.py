"""The calc project in Rust, and a crate index on loopback."""

import hashlib
import io
import json
import tarfile
from contextlib import contextmanager

from tests.support.registries import serving_index


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


def function(name, body, attributes=""):
    """Returns the source of a test."""
    return f"{attributes}#[test]\nfn {name}() {{\n    {body}\n}}\n"


def module(*tests):
    """Returns the source of an inline module of tests."""
    return "\n#[cfg(test)]\nmod tests {\n    use super::*;\n" + "".join(tests) + "}\n"


CODE = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\npub fn negate(a: i32) -> i32 {\n    -a\n}\n"
FIXED = CODE.replace("a - b", "a + b")
NEGATES = function("negates", "assert_eq!(negate(1), -1);")
ADDS = function("adds", "assert_eq!(add(2, 3), 5);")
BASE = {
    "Cargo.toml": manifest("calc", '[dependencies]\nitoa = "1"\n'),
    "src/lib.rs": CODE + module(NEGATES),
}
FIX = {"src/lib.rs": FIXED + module(NEGATES, ADDS)}


class CrateIndex:
    """A sparse index that holds the releases published to it."""

    def __init__(self, server):
        self.server = server
        self.url = server.url
        self._releases = {}
        self._archives = {}
        server.answer = self._answer

    def publish(self, name, version, source, day="2026-01-01", dependencies=None):
        """Adds a release. `name` must have four letters or more, and `dependencies` maps names to requirements."""
        dependencies = dependencies or {}
        table = "".join(f'{other} = "{requirement}"\n' for other, requirement in dependencies.items())
        files = {
            "Cargo.toml": manifest(name, f"[dependencies]\n{table}").replace("0.1.0", version, 1),
            "src/lib.rs": source,
        }
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            for path, text in files.items():
                member = tarfile.TarInfo(f"{name}-{version}/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        self._archives[f"/crates/{name}/{version}/download"] = content.getvalue()
        usual = {"features": [], "optional": False, "default_features": True, "target": None, "kind": "normal"}
        release = {
            "name": name,
            "vers": version,
            "deps": [{"name": other, "req": requirement, **usual} for other, requirement in dependencies.items()],
            "cksum": hashlib.sha256(content.getvalue()).hexdigest(),
            "features": {},
            "yanked": False,
            "pubtime": f"{day}T00:00:00Z",
        }
        self._releases.setdefault(name, []).append(release)

    def _answer(self, path):
        if path == "/config.json":
            return "application/json", json.dumps({"dl": f"{self.url}/crates"}).encode()
        if path in self._archives:
            return "application/gzip", self._archives[path]
        return "text/plain", "\n".join(map(json.dumps, self._releases.get(path.rpartition("/")[2], []))).encode()


@contextmanager
def serving_crates(scheme="http", login=""):
    with serving_index(scheme, login) as server:
        yield CrateIndex(server)
