"""Ask git which commit is checked out."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path


def git_commit(folder: Path | None = None) -> str | None:
    """The commit of this folder or the current one, with `-dirty` if tracked files have changed."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"]
    try:
        status = subprocess.run(command, cwd=folder, capture_output=True, timeout=2).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    commit = re.search(rb"^# branch.oid ([0-9a-f]+)$", status, re.MULTILINE)
    dirty = any(not line.startswith(b"#") for line in status.splitlines())
    return commit[1].decode() + "-dirty" * dirty if commit else None
