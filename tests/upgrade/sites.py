"""What `record.py` and the upgrade tests must agree on."""

DUMP = "postgresql.sql"
PROVIDER_KEY = "made-up-key-0123456789"
RUN = ("run", "calc", "--yes", "--entrant", "claude-code:scripted-owl", "nothing")
EVALUATE = (
    "evaluate",
    "--benchmark",
    "ours",
    "--attempts",
    "1",
    "--setup",
    "claude-code:scripted-owl",
    "codex:scripted-wren",
)
