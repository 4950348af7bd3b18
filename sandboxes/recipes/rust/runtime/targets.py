"""Asks Cargo for a package's test targets, and has it compile them. Cargo never runs a test itself."""

import json
import os
import subprocess
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sandboxes.recipes.rust.runtime import items, modules
from sandboxes.recipes.rust.runtime.items import Scope
from sandboxes.recipes.rust.runtime.modules import Module

# Cargo starts this in place of each test program. It saves the variables that Cargo would have given the program.
_RECORDER = '#!/bin/sh\nexec env -0 >"$1.variables"\n'
_RUNNER_VARIABLES = [f"CARGO_TARGET_{machine}_UNKNOWN_LINUX_GNU_RUNNER" for machine in ("X86_64", "AARCH64")]


@dataclass(eq=False)
class Target:
    """A library, a program or an integration test, whose tests compile to one test program."""

    # "lib", "bin" or "test".
    kind: str
    name: str
    root: str
    # It is false if the target has a `main` of its own in place of the standard test harness.
    has_harness: bool
    required_features: list[str]
    modules: list[Module]
    # The test program and the variables to run it with, once it is compiled.
    program: str = ""
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Package:
    """A package whose tests may be run, with the features to turn on."""

    folder: str
    name: str
    features: list[str]
    has_default_features: bool
    # The features that the manifest defines, each with those that it turns on.
    defined_features: dict[str, list[str]]
    targets: list[Target]

    def can_build(self, target: Target) -> bool:
        """Tells whether the features that a target requires are on. Those of other crates are taken to be."""
        enabled = set()
        pending = [*self.features, *(["default"] if self.has_default_features else [])]
        while pending:
            if (feature := pending.pop().partition("/")[0]) not in enabled:
                enabled.add(feature)
                pending += self.defined_features.get(feature, [])
        return all(feature in enabled or "/" in feature for feature in target.required_features)


def package_options(folder: str, name: str, features: Sequence[str], has_default_features: bool = True) -> list[str]:
    """Returns the options that choose a package and its features. Its name alone could also be a dependency's."""
    options = [f"--package=file://{quote(os.path.normpath(f'/work/{folder}'))}#{name}"]
    options += [f"--features={','.join(features)}"] if features else []
    return options if has_default_features else [*options, "--no-default-features"]


def read_package(plan: dict[str, Any], sources: Collection[str]) -> Package | None:
    """Returns the package that the harness's plan describes, or None if Cargo cannot read its manifest."""
    manifest = os.path.abspath(os.path.join(plan["folder"], "Cargo.toml"))
    argv = ["cargo", "metadata", "--no-deps", "--format-version=1", f"--manifest-path={manifest}"]
    result = subprocess.run(argv, stdout=subprocess.PIPE)
    found = json.loads(result.stdout)["packages"] if result.returncode == 0 else []
    metadata = next((package for package in found if package["manifest_path"] == manifest), None)
    if not metadata:
        return None
    tables = tomllib.loads(Path(manifest).read_text(encoding="utf-8-sig"))
    targets = []
    for target in metadata["targets"]:
        kind = _kind(target)
        if kind in ("lib", "bin", "test") and target["test"]:
            named = [table for table in tables.get(kind, []) if kind != "lib" and table.get("name") == target["name"]]
            settings = named[0] if named else tables.get("lib", {}) if kind == "lib" else {}
            root = os.path.relpath(target["src_path"])
            files = modules.find_modules(root, sources, lambda path: Path(path).read_bytes(), plan["folder"])
            required = target.get("required-features", [])
            targets.append(Target(kind, target["name"], root, settings.get("harness", True), required, files))
    features = metadata["features"]
    return Package(plan["folder"], metadata["name"], plan["features"], plan["has_default_features"], features, targets)


def compile_targets(package: Package, targets: Sequence[Target], scratch: str) -> bool:
    """Compiles as many of the targets as it can, and sets the `program` of each of those.

    Returns False if the package's own code does not compile, as opposed to its tests.
    """
    recorder = Path(scratch, "record")
    recorder.write_text(_RECORDER)
    recorder.chmod(0o755)
    variables = os.environ | dict.fromkeys(_RUNNER_VARIABLES, str(recorder)) | {"CARGO_INCREMENTAL": "0"}
    argv = ["cargo", "test", "--quiet", "--message-format=json"]
    argv += package_options(package.folder, package.name, package.features, package.has_default_features)
    remaining = {(target.kind, target.name): target for target in targets}
    test_files = {module.file for target in package.targets for module in target.modules if module.is_test}
    # Cargo stops at the first target that fails, so it is asked again without that one.
    while remaining:
        selectors = ["--lib" if kind == "lib" else f"--{kind}={name}" for kind, name in remaining]
        result = subprocess.run([*argv, *selectors], cwd=package.folder or ".", env=variables, stdout=subprocess.PIPE)
        messages = [json.loads(line) for line in result.stdout.splitlines() if line.startswith(b'{"reason"')]
        if result.returncode == 0:
            _read_programs(messages, remaining)
            return True
        errors = [message for message in messages if message.get("message", {}).get("level") == "error"]
        for error in errors[:20]:
            print(error["message"]["rendered"])
        failed = {(_kind(error["target"]), error["target"]["name"]) for error in errors}
        if failed.isdisjoint(remaining) or any(_is_in_code(error, test_files) for error in errors):
            return False
        remaining = {key: target for key, target in remaining.items() if key not in failed}
    return True


def _kind(target: dict[str, Any]) -> str:
    kind = str(target["kind"][0])
    return "lib" if kind.endswith("lib") or kind == "proc-macro" else kind


def _read_programs(messages: list[dict[str, Any]], targets: dict[tuple[str, str], Target]) -> None:
    for message in messages:
        if message.get("executable") and message["profile"]["test"]:
            target = targets.get((_kind(message["target"]), message["target"]["name"]))
            recorded = Path(f"{message['executable']}.variables")
            if target and recorded.is_file():
                pairs = (os.fsdecode(entry).partition("=") for entry in recorded.read_bytes().split(b"\0"))
                target.variables = {name: value for name, _, value in pairs if name and name not in _RUNNER_VARIABLES}
                target.program = message["executable"]


def _is_in_code(error: dict[str, Any], test_files: Collection[str]) -> bool:
    """Tells whether a compiler's error points at code that is not a test."""
    span = next((span for span in error["message"]["spans"] if span["is_primary"]), None)
    if not span or _kind(error["target"]) == "test":
        return False
    while span["expansion"]:
        span = span["expansion"]["span"]
    # The compiler's paths are relative to the workspace's root, which is the manifest's folder or one above it.
    candidates = (folder / span["file_name"] for folder in Path(error["manifest_path"]).parents)
    path = next((candidate for candidate in candidates if candidate.is_file()), None)
    if not path or os.path.relpath(path) in test_files:
        return False
    return not _is_in_test(items.parse(path.read_bytes()), span["byte_start"])


def _is_in_test(scope: Scope, position: int) -> bool:
    around = (item for item in scope.items if item.start <= position < item.end)
    return scope.is_test or any(item.is_test or (item.body and _is_in_test(item.body, position)) for item in around)
