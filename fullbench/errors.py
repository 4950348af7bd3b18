"""The two kinds of error: a refusal, which the caller can act on, and a fault, which is a failure on our side."""

from dataclasses import dataclass

from fullbench.error_codes import Code


@dataclass(frozen=True)
class NextStep:
    """One thing that a person can do about a refusal: a sentence of advice, and optionally a command.

    The terminal shows the advice and the command. Web pages and agent tools show the advice alone, so the advice must
    be a whole sentence that names no command and no option.
    """

    advice: str = ""
    command: str = ""

    def for_terminal(self) -> str:
        """Returns the advice and the command as one sentence."""
        if not self.command:
            return self.advice
        if not self.advice:
            return f"Run `{self.command}`."
        return f"{self.advice.removesuffix('.')}: `{self.command}`."


RUN_DOCTOR = NextStep(command="fullbench doctor")


class Refusal(Exception):
    """Says why an action was not done, with a stable code, a sentence and the steps that a person can take next.

    A step that has no command can be given as a plain sentence. `url` is the page on which a person can do what a
    program cannot. `str(refusal)` is the message and the advice, and can be shown in any interface.
    """

    def __init__(self, code: Code, message: str, *next_steps: NextStep | str, url: str = "") -> None:
        self.code = code
        self.message = message
        self.next_steps = tuple(NextStep(step) if isinstance(step, str) else step for step in next_steps if step)
        self.url = url
        super().__init__(f"{message} {self.advice}".strip())

    @property
    def advice(self) -> str:
        """The next steps without their commands, as pages and agent tools show them."""
        return " ".join(step.advice for step in self.next_steps if step.advice)

    @property
    def terminal_advice(self) -> str:
        """The next steps with their commands, as the terminal shows them."""
        return " ".join(step.for_terminal() for step in self.next_steps)

    @property
    def first_command(self) -> str:
        """The command of the refusal's first next step that has a command, or "" if no step has one."""
        return next((step.command for step in self.next_steps if step.command), "")


class Fault(Exception):
    """A failure on our side, such as a sandbox, a download or a tool. It is retried, and is never anyone's verdict."""


class Unavailable(Refusal, Fault):
    """An error because this machine lacks something for now.

    A person who meets the error is told how to fix it, and a job that meets the error is tried again.
    """
