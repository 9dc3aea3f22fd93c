"""Read a document as Markdown or plain text."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from adjudge.dataset import read_text
from adjudge.dataset.decoding import check_size
from adjudge.errors import AdjudgeError, InputError, require

_NOT_CONTENT = "title, script, style, noscript, template, svg, nav, body > header, body > footer"


class Section(NamedTuple):
    """A whole document, or one page of it."""

    text: str
    page: int | None = None
    verbatim: bool = False
    """Its lines are the file's own."""


def _text(file: Path) -> Iterator[Section]:
    yield Section(read_text(file), verbatim=True)


def _pdf(file: Path) -> Iterator[Section]:
    require("documents", "pypdfium2")
    from pypdfium2 import PdfDocument

    with closing(PdfDocument(file)) as document:
        for number, page in enumerate(document, 1):
            with closing(page):
                # PDFium puts these where a hyphen split a word between two lines.
                text = re.sub("[\x02\ufffe]", "", page.get_textpage().get_text_range())
            yield Section(text, number)


def _html(file: Path) -> Iterator[Section]:
    require("documents", "markdownify")
    yield Section(_markdown(file.read_bytes()))


def _word(file: Path) -> Iterator[Section]:
    require("documents", "mammoth", "markdownify")
    import mammoth

    with zipfile.ZipFile(file) as archive:
        check_size(file, sum(part.file_size for part in archive.infolist()), whole=True)
    with file.open("rb") as stream:
        html = mammoth.convert_to_html(stream, convert_image=lambda image: []).value
    yield Section(_markdown(html))


def _markdown(html: str | bytes) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser")
    for element in page.select(_NOT_CONTENT):
        element.extract()
    converter = MarkdownConverter(
        heading_style="atx",
        strip=["a", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    return str(converter.convert_soup(page))


READERS: dict[str, Callable[[Path], Iterator[Section]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".rst"), _text),
    ".pdf": _pdf,
    ".html": _html,
    ".htm": _html,
    ".docx": _word,
}


def read_document(file: Path) -> list[Section]:
    """The text of a file whose name ends in one of `READERS`, with Unix line ends."""
    check_size(file, file.stat().st_size, whole=True)
    try:
        sections = list(READERS[file.suffix.lower()](file))
    except AdjudgeError:
        raise
    except Exception as error:  # Each library has errors of its own.
        raise InputError(f"{file}: damaged, locked or not {file.suffix} ({error}).") from None
    if not any(section.text.strip() or section.verbatim for section in sections):
        raise InputError(f"{file} holds no text. A scan needs OCR first.")
    return [section._replace(text=re.sub(r"\r\n?", "\n", section.text)) for section in sections]
