"""Builds an environment: downloads the modules that go.mod and go.sum lock, and compiles the packages that are used.

It works on copies of the two trees that have nothing but those files, and so never sees the project's code.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from sandboxes.recipes.go.runtime import index_relay
from sandboxes.recipes.go.runtime.go_command import (
    GO,
    SUMS_FILE,
    ModulePlan,
    json_objects,
    keep_new_entries,
    read_json,
    run_go,
    workspace_variables,
)

_GOROOT_LINK = Path("/opt/env/goroot")
_LEFT_OUT_FILE = Path("/fullbench/left-out.txt")


def install_go(release: str) -> None:
    """Puts the go command on the environment's PATH. A `release` is fetched from the module proxy, and used instead."""
    Path(GO).parent.mkdir()
    shutil.copyfile("/fullbench/go.sh", GO)
    Path(GO).chmod(0o755)
    _GOROOT_LINK.symlink_to("/opt/go-nocgo/go")
    if not release:
        return
    with tempfile.TemporaryDirectory() as folder:
        # Go accepts a toolchain only if the checksum database vouches for it.
        variables = {"GOTOOLCHAIN": f"go{release}", "GOSUMDB": "sum.golang.org", "GOMODCACHE": folder, "GOPATH": folder}
        result = run_go(folder, "env", "GOROOT", **variables)
        if result.returncode:
            cause = f"Go {release} cannot be had: the project asks for it, and the module proxy does not offer it."
            sys.exit(f"error: {cause}\n{result.stderr}")
        _GOROOT_LINK.unlink()
        shutil.copytree(result.stdout.strip(), _GOROOT_LINK)


def download(folder: str, paths: list[str], variables: dict[str, str]) -> dict[str, str]:
    """Downloads the versions of these modules that the go.mod in a folder selects.

    Returns the errors, by PATH@VERSION. An error that stops the whole command is under an empty string.
    """
    # An agent's `go get` needs the go.mod of every module in the graph, although a build may not.
    run_go(folder, "mod", "graph", **variables)
    result = run_go(folder, "mod", "download", "-json", *paths, **variables)
    answers = list(json_objects(result.stdout))
    if result.returncode and not answers:
        return {"": " ".join(result.stderr.split())}
    # go.sum may still list a module that is no longer required, and which therefore has no version.
    failures = [answer for answer in answers if answer.get("Error") and answer.get("Version")]
    return {f"{failure['Path']}@{failure['Version']}": failure["Error"] for failure in failures}


def compile_imports(folder: str, imports: list[str], variables: dict[str, str]) -> None:
    """Compiles and vets packages into the build cache, by testing a package that imports them.

    Those that do not build here, such as another system's, are passed over.
    """
    variables = {**variables, "GOPROXY": "off"}
    listing = run_go(
        folder, "list", "-e", "-json=ImportPath,Name,GoFiles,CgoFiles,Error,DepsErrors", *imports, **variables
    )
    usable = [
        package["ImportPath"]
        for package in json_objects(listing.stdout)
        if package.keys().isdisjoint(("Error", "DepsErrors"))
        and not package.keys().isdisjoint(("GoFiles", "CgoFiles"))
        and package["Name"] != "main"
        and not {"internal", "vendor"}.intersection(package["ImportPath"].split("/"))
    ]
    source = "package imports\n" + "".join(f'import _ "{path}"\n' for path in usable)
    Path(folder, "imports_test.go").write_text(source, encoding="utf-8")
    print(run_go(folder, "test", "-exec=true", ".", **variables).stderr, end="")
    Path(folder, "imports_test.go").unlink()


def install_tree(root: Path, side: str, modules: dict[str, ModulePlan], left_out: list[str]) -> bool:
    """Installs the dependencies of the tree `side`, which is "before" or "after". Returns whether all could be had."""
    tree = read_json("trees.json")[side]
    for path, content in tree["files"].items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content, encoding="utf-8")
    is_complete = True
    for name, paths in tree["downloads"].items():
        variables = workspace_variables(modules[name], str(root))
        errors = download(os.path.normpath(root / name), paths, variables)
        errors = {module or f"{name}/go.mod@{side}": error for module, error in errors.items()}
        for module in sorted(errors.keys() - left_out):
            print(f"error: could not fetch {module}: {errors[module]}")
            is_complete = False
        if is_complete and (imports := read_json("imports.json").get(name)):
            compile_imports(str(root / name), imports, variables)
    return is_complete


def main() -> None:
    release = sys.argv[1]
    modules = read_json("modules.json")
    left_out = _LEFT_OUT_FILE.read_text().split(", ") if _LEFT_OUT_FILE.exists() else []
    os.environ.update(read_json("variables.json"))
    if "GOPROXY" in os.environ:
        os.environ["GOPROXY"] = index_relay.reachable_url(os.environ["GOPROXY"])
    Path(os.environ["GOMODCACHE"], "cache/download").mkdir(parents=True)
    install_go(release)
    sums = set()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        if release:
            Path(folder, "go.mod").write_text("module library\n")
            compile_imports(folder, ["std"], {})
            Path(folder, "go.mod").unlink()
        for side in read_json("trees.json"):
            root = Path(folder, side, "project")
            results.append(install_tree(root, side, modules, left_out))
            for path in (*root.rglob("go.sum"), *root.rglob("go.work.sum")):
                sums.update(path.read_text(encoding="utf-8").splitlines())
    if not all(results):
        sys.exit(1)
    Path(SUMS_FILE).write_text("".join(f"{line}\n" for line in sorted(sums) if line), encoding="utf-8")
    os.makedirs(os.environ["GOCACHE"], exist_ok=True)
    keep_new_entries(os.environ["GOCACHE"])


if __name__ == "__main__":
    main()
