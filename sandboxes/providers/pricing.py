from decimal import ROUND_CEILING, Decimal

from fullbench.util.values import Value


class Usage(Value):
    """Tokens by kind. `input` counts only those that were neither read from a cache nor written to one."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    # Written to a cache that lasts an hour, which costs more. They are not counted in `cache_write`.
    cache_write_hour: int = 0
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{kind: tokens + getattr(other, kind) for kind, tokens in self})

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_hour

    @property
    def total(self) -> int:
        return self.prompt + self.output


class Rates(Value):
    """US dollars for a million tokens, as decimal strings. None is unknown."""

    input: str | None = None
    cache_read: str | None = None
    cache_write: str | None = None
    cache_write_hour: str | None = None
    output: str | None = None


class Prices(Rates):
    # A request whose prompt has more tokens than this is priced, all of it, at the `long` rates.
    long_after: int | None = None
    long: Rates | None = None

    @property
    def can_be_capped(self) -> bool:
        return all(rates.input is not None and rates.output is not None for rates in (self, self.long or self))

    def microdollars(self, usage: Usage) -> int | None:
        """What one request cost. None when tokens were used of a kind whose price is unknown."""
        return self._cost(usage, guess=False)

    def max_microdollars(self, usage: Usage) -> int | None:
        """The same for holding a limit: no provider prices a cached token at over twice a plain one."""
        return self._cost(usage, guess=True)

    def _cost(self, usage: Usage, guess: bool) -> int | None:
        rates = self.long if self.long and self.long_after and usage.prompt > self.long_after else self
        total = Decimal()
        for kind, tokens in usage:
            if (price := getattr(rates, kind)) is not None:
                total += tokens * Decimal(price)
            elif tokens and guess and kind.startswith("cache") and rates.input is not None:
                total += tokens * 2 * Decimal(rates.input)
            elif tokens:
                return None
        return whole(total)


def whole(microdollars: Decimal) -> int:
    return int(microdollars.to_integral(ROUND_CEILING))
