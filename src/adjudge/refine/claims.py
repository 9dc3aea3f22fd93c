"""Claim normalization: the loop, with a task and a metric for fact-checking."""

from __future__ import annotations

from typing import Any

from adjudge._internal.loop import run_sync
from adjudge.refine.history import Refinement
from adjudge.refine.loop import Refiner, a_refine

METRIC = "claim-quality"
INSTRUCTIONS = (
    "The input is a social media post. Restate its central claim in one short sentence "
    "that can be understood and checked without the post. Keep the names, figures, "
    "places and dates that it needs. Leave out repetition, hashtags, emojis, links and appeals. "
    "Put it as a plain fact, even if it is false, with no mention of the post and nothing added. "
    "Write in the post's own language and script; never translate. Reply with the claim alone."
)


def _for_claims(settings: dict[str, Any]) -> dict[str, Any]:
    return {"instructions": INSTRUCTIONS, **settings, "metrics": settings.get("metrics") or METRIC}


def claim_refiner(**settings: Any) -> Refiner:
    return Refiner(**_for_claims(settings))


async def a_normalize_claim(post: Any, draft: str | None = None, **settings: Any) -> Refinement:
    """`normalize_claim`, on the caller's event loop."""
    return await a_refine(post, draft, **_for_claims(settings))


def normalize_claim(post: Any, draft: str | None = None, **settings: Any) -> Refinement:
    """Turn a post into one checkable claim.

    Args:
        post: The post, as a text or a test case.
        draft: A claim to improve. By default one is written.
        settings: Those of `refine`.
    """
    return run_sync(a_normalize_claim(post, draft, **settings))
