"""Files to cases, and back."""

from adjudge.dataset.collection import EvaluationDataset, Golden
from adjudge.dataset.columns import to_case
from adjudge.dataset.files import CaseFile, load_cases, save_cases
from adjudge.dataset.rows import read_rows, read_text

__all__ = [
    "CaseFile",
    "EvaluationDataset",
    "Golden",
    "load_cases",
    "read_rows",
    "read_text",
    "save_cases",
    "to_case",
]
