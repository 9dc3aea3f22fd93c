"""A file's bytes as lines of text, within the limits on size."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from adjudge.errors import InputError

MAX_STREAMED_BYTES = 4 * 2**30
MAX_LOADED_BYTES = 512 * 2**20
MAX_LINE = 50_000_000

_SAVED_BY_OFFICE = (
    *("utf-16", "utf-32", "mac-roman", "cp850", "cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
    *(f"cp{page}" for page in range(1250, 1258)),
)
_ADVICE = "Save it as UTF-8, or name the encoding with --encoding or encoding=."
_SURE = 0.2
"""chardet's own threshold."""
_PASSAGE = re.compile(rb"(?:.{0,30}[\x80-\xff])+.{0,30}")
"""Enough around the bytes to show their language, and too little for English to drown them."""
_LONE_LETTER = re.compile(rb" [\xc0-\xff] ")
"""Such as the Italian "è", which is as good a word in Russian."""
_ICELANDIC = re.compile("[ðýþÐÝÞ]")
"""Rare in Windows-1252, and what it makes of the commonest Turkish and Baltic letters."""


def check_size(file: Path, size: int, *, whole: bool) -> None:
    if size > (limit := MAX_LOADED_BYTES if whole else MAX_STREAMED_BYTES):
        raise InputError(f"{file} holds {size:,} bytes; the limit is {limit // 2**20:,} MiB.")


def detect_encoding(file: Path) -> str:
    """Guess from the first text that is not plain ASCII, however far in it is."""
    with file.open("rb") as stream:
        while (sample := stream.read(2**16)) and sample.isascii():
            pass
        sample += stream.readline(2**16)
    text = sample.decode(errors="ignore")
    valid = len(text.encode())
    if valid - len(text) >= len(sample) - valid:  # A stray byte is reported later, by its line.
        return "utf-8"
    from chardet import detect_all

    passages = b" ".join(_PASSAGE.findall(_LONE_LETTER.sub(b" ", sample)))
    guesses = detect_all(
        passages,
        ignore_threshold=True,
        include_encodings=_SAVED_BY_OFFICE,
        empty_input_encoding="cp1252",
    )
    best, confidence = guesses[0]["encoding"], guesses[0]["confidence"]
    # A few accents fit many code pages about as well, and a near tie goes to the commonest.
    western = passages.decode("cp1252", "replace")
    tied = (each["encoding"] for each in guesses if 1.05 * each["confidence"] + 0.003 > confidence)
    if not _ICELANDIC.search(western) and any(
        name and passages.decode(name, "replace") == western for name in tied
    ):
        return "cp1252"
    if best is None or confidence < _SURE:
        raise InputError(
            f"{file}: not UTF-8, and its encoding is unclear (perhaps {best or 'it is not text'}). "
            f"{_ADVICE}"
        )
    return best


def read_lines(file: Path, encoding: str) -> Iterator[str]:
    try:
        with file.open(encoding=encoding, errors="surrogateescape", newline="") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE and file.suffix.lower() != ".json":
                    raise InputError(f"{file}, line {number}: over {MAX_LINE:,} characters long.")
                if not line.isascii():
                    line.encode()  # Fails on the bytes that did not decode.
                    line = line.removeprefix("\ufeff") if number == 1 else line
                yield line
    except UnicodeEncodeError:
        raise InputError(f"{file}, line {number}: not {encoding} text. {_ADVICE}") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file}: can't be read as {encoding}: {error}.") from None
