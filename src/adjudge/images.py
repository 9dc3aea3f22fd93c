"""Images in a case. One stands in text as a placeholder, so a path or URL in text stays text."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from adjudge.errors import InputError

MAX_IMAGE_BYTES = 20 * 2**20
PLACEHOLDER = re.compile(r"\[ADJUDGE:IMAGE:([0-9a-f]{32})\]")

_formatted: dict[str, MLLMImage] = {}


@dataclass(repr=False)
class MLLMImage:
    """A file, a URL for the provider to fetch, or base64 data. Put it in an f-string or a list."""

    dataBase64: str | None = None
    mimeType: str | None = None
    url: str | None = None
    local: bool | None = None
    id: str = ""

    def __post_init__(self) -> None:
        if self.id:  # Read back from a stored run, where the file may be gone.
            return
        if self.url is not None:
            import mimetypes

            self.url = str(self.url)
            if self.local is None:
                self.local = not self.url.startswith(("http://", "https://"))
            self.mimeType = self.mimeType or mimetypes.guess_type(self.url)[0]
        elif self.dataBase64 is None:
            raise InputError("An image needs `url`, or `dataBase64` and `mimeType`.")
        data = self.data()
        if data is not None and not (self.mimeType or "").startswith("image/"):
            raise InputError("Give the image's `mimeType`, such as 'image/png'.")
        self.id = hashlib.sha256((data or self.url or "").encode()).hexdigest()[:32]

    def data(self) -> str | None:
        """The image in base64, or `None` for a remote one."""
        data = self.dataBase64
        if data is None and self.local and self.url:
            try:
                with Path(self.url.removeprefix("file://")).open("rb") as file:
                    data = base64.b64encode(file.read(MAX_IMAGE_BYTES + 4)).decode()
            except OSError as error:
                raise InputError(f"Can't read the image {self.url}: {error.strerror}") from error
        if data is not None and len(data) * 3 // 4 > MAX_IMAGE_BYTES + 2:
            raise InputError(f"An image may be at most {MAX_IMAGE_BYTES // 2**20} MiB.")
        return data

    @property
    def placeholder(self) -> str:
        return f"[ADJUDGE:IMAGE:{self.id}]"

    def __str__(self) -> str:
        _formatted[self.id] = self  # An f-string keeps no reference, so the case finds it here.
        return self.placeholder

    def __repr__(self) -> str:
        return f"MLLMImage({self.url or self.mimeType!r})"


def images_in(texts: Iterable[str], known: Iterable[MLLMImage] = ()) -> list[MLLMImage]:
    """The images whose placeholders stand in these texts, in order of first use."""
    given = {image.id: image for image in known}
    ids = dict.fromkeys(id for text in texts for id in PLACEHOLDER.findall(text))
    return [image for id in ids if (image := given.get(id) or _formatted.get(id))]
