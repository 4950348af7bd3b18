"""Recognises the languages that have no recipe, so that a refusal can name the one that a repository is written in."""

from collections import Counter
from collections.abc import Iterable

_LANGUAGES_BY_SUFFIX = {
    **dict.fromkeys(("c", "cc", "cpp", "cxx"), "C or C++"),
    **dict.fromkeys(("ex", "exs"), "Elixir"),
    **dict.fromkeys(("sh", "bash"), "shell"),
    **dict.fromkeys(("pl", "pm"), "Perl"),
    "clj": "Clojure",
    "cs": "C#",
    "dart": "Dart",
    "erl": "Erlang",
    "hs": "Haskell",
    "jl": "Julia",
    "lua": "Lua",
    "ml": "OCaml",
    "php": "PHP",
    "R": "R",
    "rb": "Ruby",
    "scala": "Scala",
    "swift": "Swift",
    "zig": "Zig",
}


def main_language(paths: Iterable[str]) -> tuple[str, int]:
    """Returns the language without a recipe that has the most of these files, and their number, or ("", 0)."""
    suffixes = (path.rpartition(".")[2] for path in paths if "." in path)
    counts = Counter(filter(None, map(_LANGUAGES_BY_SUFFIX.get, suffixes)))
    return counts.most_common(1)[0] if counts else ("", 0)
