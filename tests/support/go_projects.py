"""The calc project in Go, and a module proxy that serves made modules."""

import base64
import hashlib
import io
import json
import zipfile
from contextlib import contextmanager

from tests.support.registries import serving_index

GO_MOD = "module example.com/calc\n\ngo 1.24\n"
CODE = "package calc\n\nfunc Add(a, b int) int { return a - b }\n\nfunc Negate(a int) int { return -a }\n"
FIXED = CODE.replace("a - b", "a + b")


def suite(*imports, package="calc", **conditions):
    """Returns a test file with a test for each condition, named after its keyword."""
    header = f"package {package}\n\n" + "".join(f'import "{path}"\n' for path in ("testing", *imports))
    test = 'func Test{}(t *testing.T) {{\n\tif !({}) {{\n\t\tt.Error("no")\n\t}}\n}}\n'
    return "\n".join([header, *(test.format(name, condition) for name, condition in conditions.items())])


def with_imports(source, *imports):
    """Returns Go source with further imports. Each is a path, or a name and a path with a space between them."""
    clause, _, rest = source.partition("\n")
    lines = [f'import {name} "{path}"' for name, _, path in (each.rpartition(" ") for each in imports)]
    return "\n".join([clause, *lines, rest])


BASE = {"go.mod": GO_MOD, "calc.go": CODE, "old_test.go": suite(Negate="Negate(1) == -1")}
FIX = {"calc.go": FIXED, "add_test.go": suite(Add="Add(2, 3) == 5")}


def go_sum(releases, *names):
    """Returns the lines of go.sum for some of `releases`, which has each release's files by PATH@VERSION."""
    lines = []
    for name in names:
        files = releases[name]
        lines.append(f"{name.replace('@', ' ')} {_checksum({f'{name}/{path}': files[path] for path in files})}\n")
        lines.append(f"{name.replace('@', ' ')}/go.mod {_checksum({'go.mod': files['go.mod']})}\n")
    return "".join(lines)


@contextmanager
def serving_modules(releases, login=""):
    """Serves a module proxy on loopback, and yields its `Index`. `releases` has each release's files by PATH@VERSION."""

    def answer(path):
        module, _, file = path.strip("/").partition("/@v/")
        version, _, suffix = file.rpartition(".")
        files = releases.get(f"{module}@{version}", {})
        if suffix == "info":
            return "application/json", json.dumps({"Version": version, "Time": "2026-01-01T00:00:00Z"}).encode()
        if suffix == "mod":
            return "text/plain", files["go.mod"].encode()
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, text in files.items():
                archive.writestr(f"{module}@{version}/{name}", text)
        return "application/zip", content.getvalue()

    with serving_index(login=login) as index:
        index.answer = answer
        yield index


def _checksum(files):
    listing = "".join(f"{hashlib.sha256(files[path].encode()).hexdigest()}  {path}\n" for path in sorted(files))
    return f"h1:{base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()}"
