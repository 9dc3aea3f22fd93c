import time
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient
from sample_runs import plain, run_of, save, scored

from adjudge.results import BLANK_ANSWER
from adjudge.spans import Span
from adjudge.store import list_runs
from adjudge.viewer.app import create_app
from adjudge.viewer.traffic import traffic
from adjudge.viewer.trends import trends


def oldest_first():
    return list_runs()[0][::-1]


def joins():
    points = trends(oldest_first())["Faithfulness"]
    return [point.previous and points.index(point.previous) for point in points]


def front(query=""):
    return TestClient(create_app(), base_url="http://localhost").get(f"/{query}").text


def test_a_line_joins_only_runs_of_the_same_cases_judge_and_settings():
    suite = plain([1, 0, 1])
    shuffled = [replace(one, index=2 - one.index) for one in suite]
    fallback = [replace(one, metrics_data=[scored(1, evaluation_model="spare")]) for one in suite]
    for minute, results in enumerate([suite, suite[:1], plain([1] * 4)[1:], fallback, shuffled]):
        save(run_of(results, minute))
    save(run_of(suite, 5, "embedded"))
    run = run_of(suite, 6)
    save(replace(run, metrics=[replace(run.metrics[0], options={"strict_mode": True})]))
    save(run_of(suite, 7))
    assert joins() == [None, None, None, None, 0, None, None, 4]


@pytest.mark.parametrize(
    ("results", "fields", "flag"),
    [
        (plain([1, 1] + [None] * 38), {}, "38 of 40 had errors."),
        (plain([None] * 40), {}, "40 of 40 had errors."),
        (
            [replace(one, failure=BLANK_ANSWER) for one in plain([1] * 40)],
            {},
            "40 of 40 were blank.",
        ),
        (plain([1] * 40), {"stopped": "Interrupted."}, "The run is unfinished."),
    ],
)
def test_a_mean_that_cannot_be_trusted_is_flagged_and_never_the_latest(results, fields, flag):
    save(run_of(plain([0.6] * 40)))
    save(run_of(results, 1, **fields))
    page = front()
    assert f"Latest: {flag}" in page
    assert '<span class="figure">0.60</span>' in page
    assert page.count("<circle") == 1
    save(run_of(plain([0.7] * 39 + [None]), 2))
    assert joins() == [None, None, 0]


def test_every_run_is_charted_with_dates_and_judges():
    for minute in range(55):
        save(run_of(plain([1]), minute, "embedded" if minute < 3 else "openai:gpt-6-luna"))
    chart = front("?page=2").partition("<figure")[2].partition("</figure")[0]
    assert (chart.count("<circle"), chart.count('class="join')) == (55, 53)
    assert " Jan</text>" in chart or " Dec</text>" in chart
    assert "</span> embedded, 1 case</span>" in chart


def monitored(minute, scores, minutes_ago):
    results, hour = plain(scores), time.time() // 3600 * 3600
    for one, ago in zip(results, minutes_ago, strict=True):
        one.test_case.trace = [Span(id="a", name="agent", start=hour - ago * 60)]
    fields = {"hyperparameters": {"monitor": True}, "stopped": "Interrupted."}
    save(run_of(results, minute, identifier="monitor", **fields))


def test_a_monitor_is_charted_by_the_time_of_its_traces_across_restarts():
    monitored(0, [0.1, 1, 0.5], [200, 3, 2])
    monitored(1, [0, None, 0.8], [3, 1, 0])
    points, period = traffic(oldest_first(), "hour")
    points = points["Faithfulness"]
    assert period == "minute"
    assert [(p.row.mean, p.row.total) for p in points] == [(0.5, 2), (0.5, 1), (None, 1), (0.8, 1)]
    assert [p.previous for p in points] == [None, points[0], None, points[1]]
    assert points[2].flag == "1 of 1 had errors."
    points, period = traffic(oldest_first(), "day")
    assert (period, [p.row.total for p in points["Faithfulness"]]) == ("5 minutes", [1, 4, 1])
    assert "traces of each 5 minutes" in front()
