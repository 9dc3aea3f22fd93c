"""Images in a case. One stands in text as a placeholder, so a path or URL in text stays text."""

from __future__ import annotations

import base64
import hashlib
import re
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from adjudge.errors import InputError

MAX_IMAGE_BYTES = 20 * 2**20
PLACEHOLDER = re.compile(r"\[ADJUDGE:IMAGE:([0-9a-f]{32})\]")

_WAITING_BYTES = 128 * 2**20
_RECENT = 16
_DROPPED = 10_000


@dataclass(repr=False)
class MLLMImage:
    """An image for a judge to see. Put it in a case's text with an f-string, or in a list.

    Args:
        dataBase64: The image itself, in base64.
        mimeType: Its type, such as "image/png". By default it is guessed from `url`.
        url: A file's path, or a URL for the provider to fetch.
        local: Whether `url` is a file. By default, anything but an HTTP address is.
        id: A digest of the image, which is filled in for you.
    """

    dataBase64: str | None = None
    mimeType: str | None = None
    url: str | None = None
    local: bool | None = None
    id: str = ""

    def __post_init__(self) -> None:
        if self.id:  # Read back from a stored run, where the file may be gone.
            return
        if isinstance(self.dataBase64, bytes):  # As `base64.b64encode` gives it.
            self.dataBase64 = self.dataBase64.decode()
        if self.url is not None:
            import mimetypes

            self.url = str(self.url)
            if self.local is None:
                self.local = not self.url.lower().startswith(("http://", "https://"))
            self.mimeType = self.mimeType or mimetypes.guess_type(self.url)[0]
        elif self.dataBase64 is None:
            raise InputError("An image needs `url`, or `dataBase64` and `mimeType`.")
        data = self.data()
        if data is not None and not (self.mimeType or "").startswith("image/"):
            raise InputError("Give the image's `mimeType`, such as 'image/png', or its `url=`.")
        self.id = hashlib.sha256((data or self.url or "").encode()).hexdigest()[:32]

    def data(self) -> str | None:
        """The image in base64, or `None` for a remote one."""
        data = self.dataBase64
        if data is None and self.local and self.url:
            try:
                with _local_path(self.url).open("rb") as file:
                    data = base64.b64encode(file.read(MAX_IMAGE_BYTES + 4)).decode()
            except OSError as error:
                problem = f"Can't read the image {self.url:.300}: {error.strerror}"
                raise InputError(problem) from error
        if data is not None and len(data) * 3 // 4 > MAX_IMAGE_BYTES + 2:
            raise InputError(f"An image may be at most {MAX_IMAGE_BYTES // 2**20} MiB.")
        return data

    @property
    def placeholder(self) -> str:
        """The text that stands for this image in a case."""
        return f"[ADJUDGE:IMAGE:{self.id}]"

    def __str__(self) -> str:
        _formatted.add(self)
        return self.placeholder

    def __repr__(self) -> str:
        return f"MLLMImage({self.url or self.mimeType!r})"


def _local_path(url: str) -> Path:
    if not url.startswith("file://"):
        return Path(url)
    from urllib.request import url2pathname

    literal = Path(url.removeprefix("file://"))  # As in f"file://{path}", which escapes nothing.
    return literal if literal.exists() else Path(url2pathname(url.removeprefix("file://")))


class _Formatted:
    """The images that were put in text. An f-string keeps no reference, so a case finds them here.

    An image is held until a case takes it. After that it lives only as long as something else
    refers to it, or while it is among the last few, as one in a template is.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._alive = WeakValueDictionary[str, MLLMImage]()
        self._waiting: dict[str, MLLMImage] = {}
        self._waiting_bytes = 0
        self._recent: dict[str, MLLMImage] = {}
        self._dropped = deque[str](maxlen=_DROPPED)

    def add(self, image: MLLMImage) -> None:
        with self._lock:
            if image.id not in self._waiting:
                self._alive[image.id] = self._waiting[image.id] = image
                self._waiting_bytes += _size(image)
            while self._waiting_bytes > _WAITING_BYTES:
                self._release(oldest := next(iter(self._waiting)))
                self._dropped.append(oldest)

    def take(self, id: str, given: MLLMImage | None) -> MLLMImage | None:
        with self._lock:
            formatted = self._alive.get(id)
            self._release(id)
            if formatted:
                self._recent[id] = self._recent.pop(id, formatted)
                if len(self._recent) > _RECENT:
                    del self._recent[oldest := next(iter(self._recent))]
                    self._dropped.append(oldest)
            elif not given and id in self._dropped:
                raise InputError(
                    "An image in this text is no longer in memory. Keep a reference to each "
                    "MLLMImage until its case is made."
                )
            return given or formatted

    def _release(self, id: str) -> None:
        if image := self._waiting.pop(id, None):
            self._waiting_bytes -= _size(image)


def _size(image: MLLMImage) -> int:
    return 1000 + len(image.dataBase64 or "") + len(image.url or "")


_formatted = _Formatted()


def images_in(texts: Iterable[str], known: Iterable[MLLMImage] = ()) -> list[MLLMImage]:
    """The images whose placeholders stand in these texts, in order of first use."""
    given = {image.id: image for image in known}
    ids = dict.fromkeys(id for text in texts if "[" in text for id in PLACEHOLDER.findall(text))
    return [image for id in ids if (image := _formatted.take(id, given.get(id)))]


def split_at_images(text: str, images: Iterable[MLLMImage]) -> list[str | MLLMImage]:
    """The text in pieces, with each of these images in its placeholder's place."""
    known = {image.id: image for image in images}
    parts: list[str | MLLMImage] = []
    start = 0
    for found in PLACEHOLDER.finditer(text):
        if image := known.get(found[1]):
            parts += [text[start : found.start()], image]
            start = found.end()
    parts.append(text[start:])
    return [part for part in parts if not isinstance(part, str) or part.strip()]
