import pytest
from fakes import FakeJudge
from shop import verdicts


@pytest.fixture(autouse=True)
def judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    judge = FakeJudge(verdicts)
    monkeypatch.setattr("adjudge.cli.config.judge_from", lambda **_: judge)
    return judge
