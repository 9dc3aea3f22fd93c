import numpy as np
import pytest
from sample_runs import plain, result, run_of, save, scored
from simulations import false_findings

from adjudge import InputError, evaluate
from adjudge.analysis import slices
from adjudge.analysis.ranking import rank
from adjudge.results import MetricResult, Status
from adjudge.test_case import LLMTestCase


def runs(**scores):
    return [run_of(plain(s), n, identifier=name) for n, (name, s) in enumerate(scores.items())]


def test_runs_are_ranked_and_those_close_to_the_best_are_named():
    ranking = rank(runs(bad=[0] * 20, best=[1] * 18 + [0] * 2, close=[1] * 16 + [0] * 4))
    found = [(one.name, one.score, one.worse) for one in ranking.standings]
    assert found == [("best", 0.9, False), ("close", 0.8, False), ("bad", 0, True)]
    assert ranking.winner is None and [one.name for one in ranking.tied] == ["close"]


@pytest.mark.parametrize(("binary", "cases"), [(True, 12), (False, 30)])
def test_six_equal_variants_seldom_get_a_winner_or_a_loser(binary, cases):
    winners, losers = false_findings(binary, cases, trials=100)
    assert winners <= losers <= 0.07


def test_an_error_is_never_a_score_and_a_run_of_errors_is_not_ranked():
    ranking = rank(runs(a=[1, 1, 1, None], b=[1, 1, 0, 0], dead=[None] * 4))
    assert [one.score for one in ranking.standings] == [1, pytest.approx(2 / 3), None]
    assert (ranking.cases, ranking.left_out, ranking.complete) == (3, 1, False)


def test_declining_the_hard_cases_does_not_win():
    tries, declines = runs(tries=[1] * 4 + [0.6] * 6, declines=[1] * 10)
    for one in declines.test_results[4:]:
        one.metrics_data[:] = [MetricResult(name="Faithfulness", status=Status.NOT_APPLICABLE)]
    assert rank([declines, tries]).best.name == "tries"


def test_compare_takes_any_number_of_runs_by_id_or_name(cli, tmp_path):
    a, _, _ = map(save, runs(**{"a": [1] * 9, "b.csv": [0] * 9, "c/d": [0.2] * 9}))
    outputs = [f"--output={tmp_path}/rank.{end}" for end in ("md", "html", "csv", "json")]
    code, printed = cli("compare", "b.csv", a.run_id[:-1] + "0", "c/d", *outputs)
    assert code == 0 and "a is significantly better than every other." in printed
    for path in tmp_path.iterdir():
        text = path.read_text("utf-8")
        assert text.index("c/d") < text.index("b.csv")
    assert cli("compare", "a", "b.csv")[0] == 1
    assert cli("compare", "a", "b.csv", "c/d", "--by", "bleu")[0] == 2
    save(run_of(plain([1] * 9), 9, "embedded", identifier="other"))
    assert "--force" in cli("compare", "a", "b.csv", "other")[1]


def sliced(run, column):
    return slices.sliced(run, [column], lambda: run.test_results)


def by_topic(scores, topics):
    cases = (LLMTestCase(f"q{n}", "a", metadata={"Topic": t}) for n, t in enumerate(topics))
    return run_of([result(n, case, scored(scores[n])) for n, case in enumerate(cases)])


def test_a_slice_is_worse_on_its_verdicts_or_only_on_its_scores():
    topics = ["refunds"] * 8 + ["Delivery", "delivery"] * 4 + ["hours"] * 60 + [None]
    run = sliced(by_topic([0] * 8 + [0.6] * 8 + [1] * 61, topics), "topic")
    assert [(one.value, one.cases, one.pass_rate, one.worse) for one in run.slices] == [
        ("refunds", 8, 0, ["Faithfulness", "pass rate"]),
        ("(none)", 1, 1, []),
        ("Delivery", 8, 1, ["Faithfulness"]),
        ("hours", 60, 1, []),
    ]
    with pytest.raises(InputError, match="'Topic'"):
        sliced(run, "topik")


def test_equal_slices_are_seldom_called_worse():
    random, topics = np.random.default_rng(0), [f"t{n % 10}" for n in range(100)]
    made = (sliced(by_topic(random.beta(2, 1, 100).tolist(), topics), "topic") for _ in range(100))
    assert sum(any(one.worse for one in run.slices) for run in made) <= 5


def test_a_column_of_ids_makes_a_bounded_number_of_slices():
    run = sliced(by_topic([1] * 300, range(300)), "topic")
    assert len(run.slices) == 101 and sum(one.cases for one in run.slices) == 300


def test_every_summary_can_be_sliced(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(broken):
        rows = (
            f'q{n},{"b" if n in broken else "a"},a,"all, {"vip" if n < 8 else "free"}"'
            for n in range(60)
        )
        (tmp_path / "c.csv").write_text("question,answer,reference,tags\n" + "\n".join(rows))

    write(range(50, 58))
    cli("run", "c.csv", "-m", "exact-match", "--name", "before")
    write(range(8))
    assert cli("run", "c.csv", "-m", "exact-match", "--slice", "topic")[0] == 2
    printed = cli(
        "run", "c.csv", "-m", "exact-match", "--slice", "tags", "-o", "a.md", "-o", "a.html"
    )[1]
    compared = cli("compare", "before", "latest", "--slice", "tags")[1]
    cli("runs", "export", "latest", "b.md", "--slice", "tag")
    for text in (
        printed,
        compared,
        *(path.read_text("utf-8") for path in tmp_path.glob("?.[mh]*")),
    ):
        [line] = [
            line for line in text.replace("\n<td", "").splitlines() if "ignificantly worse" in line
        ]
        assert "vip" in line and "free" not in line
    assert "Fell significantly in tags: vip" in compared
    assert evaluate("c.csv", "exact-match", slice_by="tags").slices[0].value == "vip"
