from decimal import ROUND_CEILING, Decimal

from fullbench.values import Value


class Usage(Value):
    """Tokens by kind. `input` counts only those that were neither read from a cache nor written to one."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{kind: tokens + getattr(other, kind) for kind, tokens in self})


class Prices(Value):
    """US dollars for a million tokens, as decimal strings. None is unknown."""

    input: str | None = None
    cache_read: str | None = None
    cache_write: str | None = None
    output: str | None = None

    def microdollars(self, usage: Usage) -> int | None:
        """None when tokens were used of a kind whose price is unknown."""
        used = [(tokens, getattr(self, kind)) for kind, tokens in usage if tokens]
        if any(price is None for _, price in used):
            return None
        return int(sum((tokens * Decimal(price) for tokens, price in used), Decimal()).to_integral(ROUND_CEILING))
