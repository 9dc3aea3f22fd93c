"""Write a file so that a failure or a crash never spoils the one that was there."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adjudge.errors import OutputError


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give an empty draft, which takes the file's place if the block ends without an error.

    A link is followed, and an older file's permissions are kept. A pipe or a device can't be
    replaced, so it is given as it is. Any `OSError` becomes an `OutputError` that names the file.
    """
    try:
        if path.is_dir():
            raise OutputError(f"Can't write {path}: it is a folder.")
        if path.exists() and not path.is_file():
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f"{target.name[:50]}.{os.urandom(3).hex()}.partial")
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OutputError:
        raise
    except FileExistsError as error:
        raise OutputError(f"Can't write {path}: {error.filename} is no folder.") from None
    except OSError as error:
        raise OutputError(f"Can't write {path}: {error.strerror or error}.") from error
