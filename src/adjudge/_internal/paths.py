"""Where adjudge keeps things. Nothing here creates a folder."""

import os
from pathlib import Path


def _user_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("adjudge", appauthor=False)


def cache_dir() -> Path:
    """Holds cached replies and data sets."""
    return Path(os.environ.get("ADJUDGE_CACHE_DIR") or _user_cache())


def models_dir() -> Path:
    """Holds converted embedded models."""
    return Path(os.environ.get("ADJUDGE_MODELS_DIR") or _user_cache() / "models")


def home_dir() -> Path:
    """Holds the project's stored runs."""
    return Path(os.environ.get("ADJUDGE_HOME") or ".adjudge").absolute()
