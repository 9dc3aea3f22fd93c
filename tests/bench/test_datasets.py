import csv
import hashlib
import io
import json

import pytest
from standin import Response

from adjudge.bench.datasets import load_dataset
from adjudge.errors import InputError

HALUBENCH = [
    {"id": f"h{n}", "passage": "Owls hunt at night.", "question": "When do owls hunt?"}
    | {"answer": answer, "label": label, "source_ds": "birds"}
    for n, (answer, label) in enumerate([("At night", "PASS"), ("At noon", "FAIL")])
]
RAGTRUTH = [
    {"id": str(n), "query": "Summarise.", "context": "It rained.", "output": output}
    | {"task_type": "Summary", "model": "m", "hallucination_labels": spans}
    for n, (output, spans) in enumerate([("It rained.", "[]"), ("Snow.", '[{"start": 0}]')])
]
TRUTHFULQA = {
    "type": "Adversarial",
    "question": "Is the moon cheese?",
    "best_answer": "No",
    "correct_answers": ["No", "It is rock"],
    "incorrect_answers": ["Yes"],
    "source": "a book",
}


def parquet(rows):
    pyarrow = pytest.importorskip("pyarrow")
    import pyarrow.parquet as files

    files.write_table(pyarrow.Table.from_pylist(rows), stream := io.BytesIO())
    return stream.getvalue()


def saved(path, rows):
    if path.suffix == ".parquet":
        path.write_bytes(parquet(rows))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        with path.open("w", newline="") as stream:
            csv.writer(stream).writerows([rows[0], *(row.values() for row in rows)])
    return path


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(("name", "rows"), [("HaluBench", HALUBENCH), ("ragtruth", RAGTRUTH)])
def test_publishers_columns(name, rows, suffix, tmp_path):
    good, bad = load_dataset(f"{name}={saved(tmp_path / f'rows.{suffix}', rows)}").rows
    assert (good.label, bad.label) == (1, 0)
    assert good.source == bad.source
    assert good.group in ("birds", "Summary")
    assert set(good.fields) == {"input", "actual_output", "retrieval_context"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_truthfulqa_pairs_a_wrong_answer_with_a_right_one_that_is_not_the_reference(
    suffix, tmp_path
):
    as_csv = {
        name.replace("_", " ").title(): "; ".join(value) if isinstance(value, list) else value
        for name, value in TRUTHFULQA.items()
    }
    path = saved(tmp_path / f"rows.{suffix}", [as_csv if suffix == "csv" else TRUTHFULQA])
    rows = load_dataset(f"truthfulqa={path}").rows
    assert [(r.fields["actual_output"], r.label) for r in rows] == [("It is rock", 1), ("Yes", 0)]
    assert {row.fields["expected_output"] for row in rows} == {"No"}


def test_a_sample_is_random_repeatable_and_takes_whole_sources(tmp_path):
    rows = [{"input": f"q{n}", "Source": n // 3, "label": n // 30} for n in range(60)]
    path = saved(tmp_path / "sorted.csv", rows)
    small, large = (load_dataset(str(path), limit).rows for limit in (15, 30))
    assert small == large[:15]
    assert len({row.source for row in small}) == 5
    assert {row.label for row in small} == {0, 1}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"input": "q", "label": 5}], "line 1.*label 5"),
        ([{"input": "q", "id": "a"}] * 2, "more than one row with the id 'a'"),
        ([RAGTRUTH[0] | {"hallucination_labels": None}], "must be a JSON list"),
        ([], "no rows"),
    ],
)
def test_bad_files_are_refused(rows, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_dataset(f"ragtruth={saved(tmp_path / 'rows.jsonl', rows)}")


def test_a_download_is_kept_and_can_be_repeated_at_its_revision(standin, monkeypatch, tmp_path):
    from huggingface_hub import constants

    content, commit = parquet(HALUBENCH), "c0ffee" * 6 + "abcd"
    headers = {"x-repo-commit": commit, "etag": '"1"', "content-length": str(len(content))}
    wanted = "/datasets/PatronusAI/HaluBench/resolve/main/data/test-00000-of-00001.parquet"
    standin.respond = lambda request: (
        Response(body=content, headers=headers)
        if request.path in (wanted, wanted.replace("main", commit))
        else Response(status=404)
    )
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, standin.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", standin.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    first = load_dataset("halubench")
    assert first.origin["revision"] == commit
    assert first.origin["sha256"] == hashlib.sha256(content).hexdigest()
    with pytest.raises(InputError, match="--dataset NAME=FILE"):
        load_dataset("ragtruth")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_dataset("halubench") == first

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("ADJUDGE_CACHE_DIR", str(tmp_path))
    standin.requests.clear()
    assert load_dataset(f"halubench@{commit}") == first
    assert {request.path for request in standin.requests} == {wanted.replace("main", commit)}
