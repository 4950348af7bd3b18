"""The `commands` section of a benchmark's settings."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.yaml_files import OneOrMany, Scalar, Section, invalid_value, optional_field
from sandboxes.builds.toolchains import TOOLCHAIN_PATTERN
from sandboxes.recipes.commands import canaries

# A runner that is called directly writes no report unless it is told to. A script or a make target may tell it.
_DIRECT_RUNNER_CALL = re.compile(r"\s*(npx |python3? -m )?(pytest|jest|vitest|mocha|rspec|(go|cargo) test)\b")
# Folders in /opt that a sandbox needs for itself.
_RESERVED_TOOLCHAINS = ("env", "builder", "project", "base", "client", "trust")


class OwnCanary(Section):
    """The `canary` setting: a failing test that the user supplies, for a runner that has no built-in canary."""

    file: Annotated[str, Field(description="Its path, with NAME in it.")]
    content: Annotated[str, Field(description="A test that fails. NAME stands for a random word.")]

    @model_validator(mode="after")
    def _validate_file(self) -> Self:
        if "NAME" not in self.file or not re.fullmatch(r"(\w[\w.-]*/)*[\w-][\w.-]*", self.file):
            raise invalid_value("Give a path in the project with NAME in it, such as tests/test_NAME.py.", "file")
        return self


class Commands(Section):
    """A project's own commands for installing, building and testing."""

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
    def _validate(self) -> Self:
        if self.dockerfile and (self.toolchains or self.install):
            raise invalid_value("A Dockerfile takes the place of `toolchains` and `install`.", "dockerfile")
        if "JUNIT_REPORT" not in self.test and not self.report and _DIRECT_RUNNER_CALL.match(self.test):
            message = "Have it write a JUnit report to $JUNIT_REPORT, or say with `report` where it does."
            raise invalid_value(message, "test")
        for name, version in self.toolchains.items():
            if name in _RESERVED_TOOLCHAINS or not TOOLCHAIN_PATTERN.fullmatch(f"{name}={version}"):
                message = "Give a package of conda-forge and its version, such as `python: 3.12`."
                raise invalid_value(message, "toolchains", name)
        for name in self.variables:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise invalid_value("That is not the name of a variable.", "variables", name)
        return self

    def require_canary(self) -> None:
        """Raises a Refusal if the settings give no canary, and Fullbench cannot write one for their test command.

        Call it on new settings. It is not a pydantic validator, because settings that are already stored must still
        load.
        """
        if not self.canary and not canaries.mentions_known_runner(self.test):
            message = (
                f"Without a canary, a patch could forge its report. One is made only for {canaries.KNOWN_RUNNERS}."
            )
            raise Refusal(Code.NO_CANARY, message, canaries.ADVICE)
