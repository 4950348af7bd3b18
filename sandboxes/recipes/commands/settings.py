"""The `commands` section of a private benchmark's settings."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.yaml_files import OneOrMany, Scalar, Section, invalid_value, optional_field
from sandboxes.builds.toolchains import TOOLCHAIN_PATTERN
from sandboxes.recipes.commands import canaries

# A script, or a target of make, may read the variable itself.
_BARE_RUNNER = re.compile(r"\s*(npx |python3? -m )?(pytest|jest|vitest|mocha|rspec|(go|cargo) test)\b")


class OwnCanary(Section):
    file: Annotated[str, Field(description="Its path, with NAME in it.")]
    content: Annotated[str, Field(description="A test that fails. NAME stands for a random word.")]

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        if "NAME" not in self.file or not re.fullmatch(r"(\w[\w.-]*/)*[\w-][\w.-]*", self.file):
            raise invalid_value("Give a path in the project with NAME in it, such as tests/test_NAME.py.", "file")
        return self


class Commands(Section):
    toolchains: dict[str, Scalar] = optional_field({}, "Packages of conda-forge, each with its version.")
    dockerfile: str = optional_field("", "In the place of toolchains and install: its path, or its text.")
    inputs: OneOrMany[str] = optional_field(
        (), "The files that installing can see. Default: the usual manifests and locks."
    )
    install: str = optional_field("", "Installs the dependencies, with a network.")
    build: str = optional_field("", "Runs in the work tree before the tests, with no network.")
    test: Annotated[str, Field(min_length=1, description='Writes $JUNIT_REPORT. "$@" is the changed test files.')]
    report: str = optional_field("", "A pattern for the reports, if the command writes them elsewhere.")
    variables: dict[str, Scalar] = optional_field({}, "For building, testing and the agent.")
    protected: OneOrMany[str] = optional_field((), "Files that steer the tests, which a patch may not change.")
    canary: OwnCanary | None = optional_field(None, "A test that must fail. Default: one made for the usual runners.")
    minutes: int = Field(default=10, ge=1, le=600, description="The most that the test command may take.")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.dockerfile and (self.toolchains or self.install):
            raise invalid_value("A Dockerfile takes the place of `toolchains` and `install`.", "dockerfile")
        if "JUNIT_REPORT" not in self.test and not self.report and _BARE_RUNNER.match(self.test):
            raise invalid_value(
                "Have it write a JUnit report to $JUNIT_REPORT, or say with `report` where it does.", "test"
            )
        for name, version in self.toolchains.items():
            is_ours = name in ("env", "builder", "project", "base", "client", "trust")
            if is_ours or not TOOLCHAIN_PATTERN.fullmatch(f"{name}={version}"):
                raise invalid_value(
                    "Give a package of conda-forge and its version, such as `python: 3.12`.", "toolchains", name
                )
        for name in self.variables:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise invalid_value("That is not the name of a variable.", "variables", name)
        return self

    def require_canary(self) -> None:
        """Refuses new settings that could have no canary. It is no validator, since stored settings must still open."""
        if not self.canary and not canaries.names_usual_runner(self.test):
            message = f"Without a canary, a patch could forge its report. One is made only for {canaries.RUNNERS}."
            raise Refusal(Code.NO_CANARY, message, canaries.ADVICE)
