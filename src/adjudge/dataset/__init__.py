"""Files to cases, and back."""

from typing import TYPE_CHECKING

from adjudge._internal import lazy
from adjudge.dataset.columns import to_case
from adjudge.dataset.files import CaseFile, load_cases, save_cases
from adjudge.dataset.rows import read_rows, read_text

if TYPE_CHECKING:
    from adjudge.compat.dataset import EvaluationDataset
    from adjudge.compat.goldens import ConversationalGolden, Golden, Persona
    from adjudge.compat.replay import get_current_golden

__all__ = [
    "CaseFile",
    "ConversationalGolden",
    "EvaluationDataset",
    "Golden",
    "Persona",
    "get_current_golden",
    "load_cases",
    "read_rows",
    "read_text",
    "save_cases",
    "to_case",
]
__getattr__ = lazy.exports(
    "adjudge.compat",
    {"EvaluationDataset": "dataset", "get_current_golden": "replay"}
    | dict.fromkeys(["ConversationalGolden", "Golden", "Persona"], "goldens"),
)
