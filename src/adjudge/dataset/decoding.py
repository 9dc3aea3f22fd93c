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
_SURE = 0.2


def check_size(file: Path, size: int, *, whole: bool) -> None:
    if size > (limit := MAX_LOADED_BYTES if whole else MAX_STREAMED_BYTES):
        raise InputError(f"{file} holds {size:,} bytes; the limit is {limit // 2**20:,} MiB.")


def detect_encoding(file: Path) -> str:
    """Judged from the first words that are not plain ASCII, however far in they are."""
    with file.open("rb") as stream:
        while (sample := stream.read(2**16)) and sample.isascii():
            pass
        sample += stream.readline(2**16)
    text = sample.decode(errors="ignore")
    valid = len(text.encode())
    if valid - len(text) >= len(sample) - valid:  # A stray byte is reported later, by its line.
        return "utf-8"
    from chardet import detect_all

    # English around them would drown these words, and a lone letter says nothing.
    words = b" ".join(word for word in re.findall(rb'[^\s,;"]{2,}', sample) if not word.isascii())
    guesses = detect_all(
        words,
        ignore_threshold=True,
        include_encodings=_SAVED_BY_OFFICE,
        empty_input_encoding="cp1252",
    )
    best, confidence = guesses[0]["encoding"], guesses[0]["confidence"]
    # A few accents fit many code pages about as well, and this one is by far the commonest.
    western = (guess["confidence"] for guess in guesses if guess["encoding"] == "Windows-1252")
    alike = best and words.decode(best, "replace") == words.decode("cp1252", "replace")
    if alike or 2 * next(western, -1) + 0.003 > confidence:
        return "cp1252"
    if best is None or confidence < _SURE:
        raise InputError(
            f"{file}: not UTF-8, and its encoding is unclear (perhaps {best or 'it is not text'}). "
            "Save it as UTF-8, or name the encoding with --encoding or encoding=."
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
        raise InputError(f"{file}, line {number}: not {encoding} text. Save it as UTF-8.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file}: can't be read as {encoding}: {error}.") from None
