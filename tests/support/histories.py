"""Generates a long git history quickly, with fast-import."""

from tests.support.repos import Repo

START = 1_772_000_000


def generate(path, commits):
    """Makes a repository in which one commit in ten changes a module with its test, and the rest change only code."""
    repo = Repo(path)
    stream = []
    for number in range(commits):
        name = f"part{number % 499 % 20}/m{number % 499}"
        lines = "".join(f"value_{line} = {number if line == number % 60 else line}\n" for line in range(60))
        files = {f"{name}.py": lines} if number else {"pyproject.toml": "[project]\nname = 'long'\n"}
        files |= {f"tests/test_{number % 503}.py": f"def test_it():\n    assert {number}\n"} if number % 10 == 1 else {}
        message = f"Change number {number}\n"
        stream.append(
            f"commit refs/heads/main\ncommitter A <a@a.invalid> {START + number} +0000\ndata {len(message)}\n{message}"
        )
        stream += [f"M 644 inline {each}\ndata {len(text)}\n{text}\n" for each, text in files.items()]
    repo.git("fast-import", "--quiet", stdin="".join(stream).encode())
    return repo
