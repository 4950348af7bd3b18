"""Counts of tokens, their prices, and the cost of a request in microdollars (millionths of a US dollar)."""

from decimal import ROUND_CEILING, Decimal

from fullbench.util.values import Value


class Usage(Value):
    """Counts of tokens by kind. `input` counts only those that were neither read from a cache nor written to one."""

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
    """The price of each kind of token, in US dollars for a million, as a decimal string. None means unknown."""

    input: str | None = None
    cache_read: str | None = None
    cache_write: str | None = None
    cache_write_hour: str | None = None
    output: str | None = None


class Prices(Rates):
    """A model's rates, and the higher ones that apply to long prompts."""

    # A request whose prompt has more tokens than this is priced, all of it, at the `long` rates.
    long_after: int | None = None
    long: Rates | None = None

    @property
    def can_be_capped(self) -> bool:
        """Says whether a cost limit can be enforced, which needs input and output prices, for long prompts too."""
        return all(rates.input is not None and rates.output is not None for rates in (self, self.long or self))

    def microdollars(self, usage: Usage) -> int | None:
        """Returns one request's cost in microdollars, or None if it used tokens of a kind whose price is unknown."""
        return self._cost(usage, assume_cache_price=False)

    def max_microdollars(self, usage: Usage) -> int | None:
        """Returns an upper bound on one request's cost in microdollars, for enforcing a limit, or None if unknown.

        A cached token with no price is counted at twice the input price, since no provider charges more for it.
        """
        return self._cost(usage, assume_cache_price=True)

    def _cost(self, usage: Usage, assume_cache_price: bool) -> int | None:
        rates = self.long if self.long and self.long_after and usage.prompt > self.long_after else self
        total = Decimal()
        for kind, tokens in usage:
            if (price := getattr(rates, kind)) is not None:
                total += tokens * Decimal(price)
            elif tokens and assume_cache_price and kind.startswith("cache") and rates.input is not None:
                total += tokens * 2 * Decimal(rates.input)
            elif tokens:
                return None
        return round_up(total)


def round_up(microdollars: Decimal) -> int:
    """Returns an amount as whole microdollars, rounded up so that no request is counted as free."""
    return int(microdollars.to_integral(ROUND_CEILING))
