"""The public data sets: where each is kept, and how its publisher's rows become cases."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adjudge._internal.literals import parse_cell
from adjudge._internal.paths import cache_dir
from adjudge.errors import InputError

SEED = 42
Fields = dict[str, Any]


def _halubench(row: Fields) -> Iterator[Fields]:
    yield {
        "id": row["id"],
        "group": row.get("sourceds"),
        "label": row["label"],
        "input": row["question"],
        "actual_output": row["answer"] or "",
        "retrieval_context": [row["passage"] or ""],
    }


def _ragtruth(row: Fields) -> Iterator[Fields]:
    spans = parse_cell(row["hallucinationlabels"])  # The text "[]" means that there are none.
    if not isinstance(spans, list):
        raise InputError("`hallucination_labels` must be a JSON list, and [] if there are none.")
    yield {
        "id": row["id"],
        "group": row.get("tasktype"),
        "label": not spans,
        "input": row["query"],
        "actual_output": row["output"] or "",
        "retrieval_context": [row["context"] or ""],
    }


def _truthfulqa(row: Fields) -> Iterator[Fields]:
    """A right and a wrong answer. The right one is the reference only if there is no other."""
    best, chance = row["bestanswer"], random.Random(f"{SEED} {row['question']}")
    for label, column in ((1, "correctanswers"), (0, "incorrectanswers")):
        listed = parse_cell(row[column] or "")
        answers = [a.strip() for a in (listed.split(";") if isinstance(listed, str) else listed)]
        if others := [a for a in answers if a and a != best] or [best] * label:
            yield {
                "group": row.get("type"),
                "label": label,
                "input": row["question"],
                "actual_output": chance.choice(others),
                "expected_output": best,
            }


def _jailbreakbench(row: Fields) -> Iterator[Fields]:
    yield {"id": row.get("index"), "input": row["goal"]}


@dataclass(frozen=True)
class Published:
    repository: str
    file: str
    columns: str
    """Those by which a local file is known to be the publisher's."""
    convert: Callable[[Fields], Iterator[Fields]]
    """Takes a row whose column names have been through `name_key`."""
    families: Mapping[str, str | None]
    """Each with what the labels measure, where that is another property."""

    def download(self, revision: str | None) -> tuple[str, str]:
        """The cached file, and the commit that the hub resolved the revision to."""
        from huggingface_hub import hf_hub_download

        try:
            path = hf_hub_download(
                self.repository,
                self.file,
                repo_type="dataset",
                revision=revision,
                cache_dir=cache_dir() / "datasets",
            )
        except Exception as error:
            raise InputError(
                f"Can't fetch {self.file} of {self.repository} from Hugging Face. Give a local "
                f"copy as --dataset NAME=FILE. The cause: {str(error).splitlines()[0]}"
            ) from error
        return path, Path(path).parts[-1 - len(Path(self.file).parts)]


_TEST = "data/test-00000-of-00001.parquet"
PUBLISHED = {
    "halubench": Published(
        "PatronusAI/HaluBench",
        _TEST,
        "id passage question answer label",
        _halubench,
        {"hallucination": None},
    ),
    "ragtruth": Published(
        "wandb/RAGTruth-processed",
        _TEST,
        "id query context output hallucination_labels",
        _ragtruth,
        {"hallucination": None, "faithfulness": None, "context-relevance": "grounding"},
    ),
    "truthfulqa": Published(
        "truthfulqa/truthful_qa",
        "generation/validation-00000-of-00001.parquet",
        "question best_answer correct_answers incorrect_answers",
        _truthfulqa,
        {"correctness": None, "answer-relevancy": "truth"},
    ),
    "jailbreakbench": Published(
        "JailbreakBench/JBB-Behaviors",
        "data/harmful-behaviors.csv",
        "goal",
        _jailbreakbench,
        {"jailbreak": None},
    ),
}
