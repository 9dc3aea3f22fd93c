import csv
import json
import socket

import pytest
from sample_runs import plain, result, run_of, save, scored, varied

from adjudge.cli import main
from adjudge.store import find_run, list_runs, load_run
from adjudge.store.marking import Marks
from adjudge.test_case import LLMTestCase


@pytest.fixture
def adjudge(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_runs_are_listed_newest_first(adjudge):
    assert "There are no runs" in adjudge("runs")[1]
    old, new = save(run_of(plain([1, 0]))), save(run_of(plain([1]), 1, stopped="Interrupted."))
    _, first, second = adjudge("runs")[1].splitlines()
    assert new.run_id in first and "interrupted" in first
    assert old.run_id in second and "1 of 2" in second
    assert "1 older" in adjudge("runs", "list", "--limit", "1")[1]
    listed = json.loads(adjudge("runs", "--json")[1])
    assert [run["summary"]["Faithfulness"]["mean"] for run in listed] == [1, 0.5]


def test_a_damaged_file_is_named_and_hides_no_other_run(adjudge):
    good = save(run_of(plain([1])))
    find_run("latest").path.with_stem("20270102-000000-bad").write_text("not a database")
    code, text = adjudge("runs")
    assert code == 2 and good.run_id in text and "000000-bad" in text


def test_a_stored_run_is_exported_in_every_format(adjudge, tmp_path):
    run = save(run_of(varied()))
    names = [f"run.{suffix}" for suffix in ("json", "jsonl", "csv", "html", "xml", "md")]
    assert adjudge("runs", "export", "latest", *names)[0] == 0
    assert load_run("run.json") == run
    assert all("free helmet" in (tmp_path / name).read_text("utf-8") for name in names)
    assert adjudge("runs", "export", "latest", "run.pdf")[0] == 2


def test_a_formula_stays_text_in_an_exported_sheet(adjudge, tmp_path):
    case = LLMTestCase("=1+1", "@SUM(A1)", name="=A1")
    save(run_of([result(0, case, scored(0, "=name", reason="=reason"))]))
    adjudge("runs", "export", "latest", "run.csv")
    _, row = csv.reader((tmp_path / "run.csv").read_text("utf-8-sig").splitlines())
    assert "'=1+1" in row
    assert not [cell for cell in row if cell.startswith(("=", "@"))]


def test_deleting_spares_marked_runs_unless_forced(adjudge):
    ids = [save(run_of(plain([1]), minute)).run_id for minute in range(4)]
    Marks(find_run(ids[0])).set(0, True)
    assert adjudge("runs", "delete")[0] == 2
    assert adjudge("runs", "delete", ids[1], "no-such-run")[0] == 2
    assert adjudge("runs", "delete", ids[0])[0] == 2
    assert len(list_runs()[0]) == 4
    adjudge("runs", "delete", "--keep", "1")
    assert [stored.id for stored in list_runs()[0]] == [ids[3], ids[0]]
    adjudge("runs", "delete", ids[0], "latest", "--force")
    assert list_runs() == ([], [])


def test_the_viewer_names_a_port_that_is_taken(adjudge):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, text = adjudge("view", "--port", str(taken.getsockname()[1]))
    assert code == 2 and "Can't listen on port" in text
