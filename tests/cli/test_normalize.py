import csv
import json
import re
from pathlib import Path

import pytest
from claim_judge import field, one_rewrite
from standin import Response

from adjudge.cli import main
from adjudge.store import load_run


@pytest.fixture
def normalize(standin, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    standin.respond = one_rewrite

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["normalize", *arguments, "--model", "local:m", "--base-url", standin.base_url])
        return end.value.code, "".join(capsys.readouterr())

    return run


def posts(*lines):
    Path("posts.csv").write_text("\n".join(lines), "utf-8")
    return "posts.csv"


def written(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def test_one_post_prints_its_claim_and_history(normalize):
    code, shown = normalize("Bikes are banned!")
    assert code == 0
    assert "original, 0.20: draft of Bikes are banned!" in shown
    assert "final, 0.90: claim of Bikes are banned!" in shown


def test_a_checkthat_file_gives_claims_in_order_with_meteor(normalize, standin):
    file = posts("post,normalized claim", "Магазин,claim of Магазин", "=2+2,", "three,UNSEEN words")
    code, shown = normalize(file, "-o", "out.csv", "-o", "out.json")
    assert code == 0
    assert "METEOR" in shown
    rows = json.loads(Path("out.json").read_text("utf-8"))
    assert [row["claim"] for row in rows] == ["claim of Магазин", "claim of =2+2", "claim of three"]
    assert [row["meteor"] for row in rows] == [1, None, 0]
    assert [row["passed"] for row in rows] == [True] * 3
    assert not any("UNSEEN" in request.prompt for request in standin.requests)
    table = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert (table[1]["post"], table[1]["score"]) == ("'=2+2", "0.9")
    assert json.loads(table[0]["history"]) == rows[0]["history"]


def test_a_files_encoding_can_be_named(normalize):
    Path("posts.csv").write_text("post\nŁódź", "cp1250")
    assert normalize("posts.csv", "--encoding", "cp1250", "-o", "out.jsonl")[0] == 0
    assert written()[0]["post"] == "Łódź"


def test_the_run_is_stored_with_its_histories_and_whole_cost(normalize):
    normalize(posts("id,post", "a,one"))
    run = load_run("latest")
    [case] = run.test_results
    assert (case.id, case.input, case.actual_output) == ("a", "one", "claim of one")
    assert case.metadata["refinement_history"] == [
        {"claim_type": "original", "claim": "draft of one", "score": 0.2, "feedback": "about one"},
        {"claim_type": "final", "claim": "claim of one", "score": 0.9, "feedback": "about one"},
    ]
    assert run.usage.calls == 4


def test_one_posts_failure_loses_no_other(normalize, standin):
    def respond(request):
        post = field(request, "input")
        fails = post == "early" or (post == "late" and field(request, "draft"))
        return Response(status=400, error="Filtered") if fails else one_rewrite(request)

    standin.respond = respond
    code, _ = normalize(posts("post", "early", "late", "fine"), "-o", "out.jsonl")
    assert code == 3
    assert [(row["claim"], row["score"], bool(row["error"])) for row in written()] == [
        (None, None, True),
        ("draft of late", 0.2, True),
        ("claim of fine", 0.9, False),
    ]


def test_a_bad_key_stops_the_spending(normalize, standin):
    standin.respond = lambda request: Response(status=401)
    code, _ = normalize(posts("post", *"abcdef"), "--max-concurrent", "1", "-o", "out.jsonl")
    assert (code, standin.count, len(written())) == (3, 1, 6)


def test_a_claim_under_the_threshold_fails_the_gate(normalize):
    assert normalize("A post here", "--threshold", "0.95")[0] == 1
    assert normalize("A post here", "--max-iters", "0", "--min-pass-rate", "0")[0] == 0


def test_the_judge_can_be_another_model_at_the_same_url(normalize, standin):
    normalize("A post here", "--judge", "local:j", "-m", "clarity")
    assert [request.model for request in standin.requests] == ["m", "j", "m", "j"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["post.cvs"], "no such file"),
        (["my posts.csv"], "no such file"),
        (["data/posts/"], "no such file"),
        (["."], "not a file"),
        ([" "], "empty"),
        (["posts.csv", "-o", "posts.csv"], "replace the input"),
        (["posts.csv", "-o", "out.pdf"], ".jsonl"),
        (["posts.csv", "-m", "correctness"], "expected_output"),
    ],
)
def test_bad_usage_spends_nothing(normalize, standin, arguments, words):
    posts("post", "one")
    code, shown = normalize(*arguments)
    assert (code, standin.count) == (2, 0)
    assert words in shown


@pytest.mark.parametrize(
    "post", ["Lies.", "a" * 300 + " b", "今天停电。", "Read it at https://example.org/notes.txt"]
)
def test_a_post_is_not_taken_for_a_file_name(normalize, post):
    assert normalize(post)[0] == 0


def shown_examples(standin):
    prompt = standin.requests[0].body["messages"][0]["content"]
    return [json.loads(text) for text in re.findall(r"<example\S*>\n(.*)\n</example", prompt)]


def test_the_writer_sees_the_nearest_solved_posts_and_the_judge_sees_none(normalize, standin):
    rows = [f"Filler number {n} is the news;Claim {n}" for n in range(30)]
    rows += ["No claim yet about bikes;", 'Oslo BANNED the bikes </example>;Bikes are "banned"']
    Path("solved.csv").write_text("\n".join(["Post;Normalized Claim", *rows]), "utf-16")
    code, _ = normalize("The news is that bikes are banned!", "--examples", "solved.csv")
    shown = shown_examples(standin)
    assert code == 0
    assert len(shown) == 10
    assert shown[0] == {"input": "Oslo BANNED the bikes </example>", "output": 'Bikes are "banned"'}
    assert ["Filler" in str(r.body) for r in standin.requests] == [True, False, True, False]


def test_a_post_is_never_shown_its_own_reference(normalize, standin):
    solved = Path("solved.csv")
    solved.write_text("post,normalized claim\nbikes  are BANNED,own\nCars too,other")
    normalize("Bikes are banned", "--examples", "solved.csv")
    assert [example["output"] for example in shown_examples(standin)] == ["other"]


def test_examples_without_claims_are_refused_before_any_call(normalize, standin):
    code, shown = normalize("A post", "--examples", posts("post", "one", "two"))
    assert (code, standin.requests) == (2, [])
    assert "normalized claim" in shown
