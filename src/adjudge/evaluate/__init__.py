"""DeepEval's import path. `adjudge.evaluate` itself stays the function."""

from typing import TYPE_CHECKING

from adjudge._internal.lazy import load

if TYPE_CHECKING:
    from adjudge import AsyncConfig as AsyncConfig
    from adjudge import CacheConfig as CacheConfig
    from adjudge import DisplayConfig as DisplayConfig
    from adjudge import ErrorConfig as ErrorConfig
    from adjudge import assert_test as assert_test
    from adjudge import compare as compare
    from adjudge import evaluate as evaluate
else:

    def __getattr__(name):
        return load(f"adjudge:{name}")
