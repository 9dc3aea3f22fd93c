import pytest
from fakes import FakeJudge
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InputError
from adjudge.cli import main
from adjudge.metrics import (
    BaseMetric,
    FaithfulnessMetric,
    create_metric,
    metric,
    metric_names,
    register,
)
from adjudge.metrics._core import registry
from adjudge.metrics._core.options import options_of
from adjudge.test_case import LLMTestCase

CASE = LLMTestCase("Q", "Four")
json_data = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "bias", "input"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["metric", "criteria", "verdicts", "name"]), inner)
    ),
    max_leaves=5,
)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_added", {})
    yield
    registry._plugins.cache_clear()


def test_a_class_and_a_function_can_be_added_and_configured():
    @register("short")
    class Short(BaseMetric):
        def __init__(self, most: int = 10, **options):
            self.most = most
            super().__init__(**options)

        def assess(self, case):
            return len(case.actual_output) <= self.most

    @metric
    def half(case):
        return 0.5

    assert create_metric({"metric": "Short", "most": "3"}).measure(CASE) == 0
    assert create_metric({"metric": "half", "strict_mode": True}).threshold == 1
    assert half.threshold == 0.5
    with pytest.raises(InputError, match="built-in"):
        register("ExactMatchMetric")


def test_another_package_adds_a_metric_and_a_broken_one_hides_nothing(
    tmp_path, monkeypatch, capsys
):
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[adjudge.metrics]\nacme = acme:Acme\nbad = absent:X\n")
    (tmp_path / "acme.py").write_text(
        "from adjudge.metrics import BaseMetric\n"
        "class Acme(BaseMetric):\n    def assess(self, case): return 0.25\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry._plugins.cache_clear()
    assert "acme" in metric_names()
    assert create_metric("acme").measure(CASE) == 0.25
    with pytest.raises(SystemExit, match="0"):
        main(["metrics"])
    listed = capsys.readouterr().out
    assert all(word in listed for word in ("faithfulness", "acme", "Can't be loaded"))


def test_the_command_shows_a_metrics_options(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["metrics", "topic-adherence"])
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert any(row.startswith("relevant_topics required What the assistant is") for row in rows)
    assert any(row.startswith("threshold 0.5 The lowest score") for row in rows)


def test_a_name_is_never_imported_and_a_typo_gets_a_hint():
    with pytest.raises(InputError, match="no metric named"):
        create_metric("os:system")
    with pytest.raises(InputError, match="Did you mean 'toxicity'"):
        create_metric("toxicty")


def test_oversized_options_are_refused():
    endless, shared = [], ["x"]
    endless.append(endless)
    for _ in range(40):
        shared = [shared, shared]
    for value in (endless, shared, ["x"] * 20_001, ["x" * 1_000_001]):
        with pytest.raises(InputError, match="hold at most"):
            create_metric({"metric": "prompt-alignment", "prompt_instructions": value})


@pytest.mark.parametrize("name", ["dag", "jury", "summarization", "tool-correctness", "misuse"])
@given(data=st.data())
def test_any_json_options_give_a_metric_or_a_clear_error(name, data):
    keys = list(options_of(registry.find_metric(name)))
    options = data.draw(st.fixed_dictionaries(dict.fromkeys(keys[:2], json_data)))
    options |= data.draw(st.dictionaries(st.sampled_from(keys), json_data, max_size=1))
    try:
        made = create_metric({"metric": name, **options})
    except InputError as error:
        assert str(error)
    else:
        assert isinstance(made, BaseMetric)


def test_deepevals_other_arguments_are_honoured_or_refused():
    assert FaithfulnessMetric(model=FakeJudge(), penalize_ambiguous_claims=True).threshold == 0.5
    for other in (
        {"penalize_ambiguous_claims": False},
        {"truths_extraction_limit": 3},
        {"typo": 1},
    ):
        with pytest.raises(InputError, match=next(iter(other))):
            FaithfulnessMetric(**other)
