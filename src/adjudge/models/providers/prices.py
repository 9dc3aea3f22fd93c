"""What tokens cost at list prices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int
    """All of the input, with what was read from or written to the provider's cache."""
    output: int
    """All that is billed as output, with reasoning."""
    cache_read: int = 0
    cache_write: int = 0


def list_price(vendor: str, model: str, tokens: Tokens) -> float | None:
    """In US dollars, or `None` if genai-prices doesn't know this vendor's model.

    With an empty `vendor`, the model's name alone decides.
    """
    prices = _prices(vendor, model)
    if prices is None or (tokens.output and not prices[1]):
        return None
    fresh = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
    counts = (fresh, tokens.output, tokens.cache_read, tokens.cache_write)
    total = 0.0
    for count, tiers in zip(counts, prices, strict=True):
        if count:
            total += count * next(price for start, price in tiers if tokens.input > start)
    return total / 1e6


@lru_cache(maxsize=256)
def _prices(vendor: str, model: str) -> list[list[tuple[int, float]]] | None:
    """Looked up once, because the library's own sum takes a sixth of a whole call's CPU."""
    import genai_prices

    try:
        price = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=vendor or None)
    except LookupError:
        return None
    if (found := price.model_price).input_mtok is None:
        return None
    cached = (found.cache_read_mtok, found.cache_write_mtok)
    kinds = (found.input_mtok, found.output_mtok, *(p or found.input_mtok for p in cached))
    return [_tiers(price) for price in kinds]


def _tiers(price: Any) -> list[tuple[int, float]]:
    """Each price a million tokens, after the input size above which it holds, largest first."""
    if price is None:  # An embedding model's output.
        return []
    higher = [(tier.start, float(tier.price)) for tier in getattr(price, "tiers", ())]
    return [*reversed(higher), (-1, float(getattr(price, "base", price)))]
