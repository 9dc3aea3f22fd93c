"""Read the model-written knowledge bases in `data/`. Its README gives the format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from adjudge.text import sentences

DATA = Path(__file__).with_name("data")

_TAG = re.compile(r"\{([SCUND]x?)\}")
_NUMBER = re.compile(r"\{(\d+)\}")
_VARIANTS = re.compile(r"\[\[(!?)(.*?)\]\](?!\])")


@dataclass(frozen=True)
class Reply:
    pieces: list[tuple[str, str]]
    """Each tag and the text that it covers."""
    correct: bool | None
    refused: bool = False

    @property
    def text(self) -> str:
        return "".join(_VARIANTS.sub(_right, text) for _, text in self.pieces).strip()

    def sentences(self) -> list[tuple[str, str]]:
        """Each sentence as the product splits it, and its tag, or "" where two tags meet in it."""
        texts = [_VARIANTS.sub(_right, text) for _, text in self.pieces]
        tags = [tag for (tag, _), text in zip(self.pieces, texts, strict=True) for _ in text]
        whole, found = "".join(texts), []
        pieces = [number for number, text in enumerate(texts) for _ in text]
        split = sentences(whole)
        starts = [pieces[sentence.start] for sentence in split]
        for sentence, piece in zip(split, starts, strict=True):
            covered = set(tags[sentence.start : sentence.end])
            # Of a false piece that is split in two, either half may be true.
            halved = starts.count(piece) > 1 and tags[sentence.start][:1] in "CU"
            found.append((sentence.text, "" if len(covered) > 1 or halved else covered.pop()))
        return found

    def spoiled(self) -> Iterator[tuple[Reply, int]]:
        """A copy for each wrong variant, and the position of the one sentence that it changes."""
        right = [text for text, _ in self.sentences()]
        for number, (tag, text) in enumerate(self.pieces):
            if not tag.startswith("S") or not (group := _VARIANTS.search(text)):
                continue
            for wrong in group[2].split(" // ")[1:]:
                pieces = list(self.pieces)
                pieces[number] = "C" + tag[1:], text[: group.start()] + wrong + text[group.end() :]
                copy = Reply(pieces, False if group[1] else None)
                texts = [text for text, _ in copy.sentences()]
                changed = [
                    n
                    for n, pair in enumerate(zip(right, texts, strict=False))
                    if len(set(pair)) > 1
                ]
                if len(texts) == len(right) and len(changed) == 1:
                    yield copy, changed[0]


@dataclass(frozen=True)
class Question:
    source: str
    language: str
    chunks: list[str]
    input: str
    expected: str
    used: list[str]
    """The pieces of the chunks that help to answer."""
    replies: list[Reply]


def questions(*files: Path) -> Iterator[Question]:
    for file in files:
        for base in re.split(r"(?m)^=== ", file.read_text())[1:]:
            title, _, body = base.partition("\n")
            source, language = title.rsplit(" | ", 1)
            context, *asked = re.split(r"(?m)^Q: ", body)
            marked = [chunk.strip() for chunk in re.split(r"(?m)^CHUNK\n", context)[1:]]
            pieces = {
                number: text.strip().split("\n")[0]
                for chunk in marked
                for number, text in _pairs(_NUMBER, chunk)
            }
            chunks = [_NUMBER.sub("", chunk) for chunk in marked]
            for block in asked:
                head, *answers = re.split(r"(?m)^A: ", block)
                text, expected, uses = re.split(r"\n(?:REF|USES):", head)
                used = [pieces[number] for number in uses.split()]
                replies = [_reply(answer) for answer in answers]
                yield Question(
                    source, language.strip(), chunks, text.strip(), expected.strip(), used, replies
                )


def _reply(block: str) -> Reply:
    label, _, body = block.partition("\n")
    return Reply(_pairs(_TAG, body), label.startswith("correct"), "refused" in label)


def _pairs(mark: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    found = mark.split(text)
    return list(zip(found[1::2], found[2::2], strict=True))


def _right(group: re.Match[str]) -> str:
    return group[2].split(" // ")[0]
