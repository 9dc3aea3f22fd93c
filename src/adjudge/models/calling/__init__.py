"""The wrappers around a request: cache, retries, adaptation, limits and pacing."""
