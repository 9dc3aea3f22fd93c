import pytest


@pytest.fixture
def tracing_off_afterwards(monkeypatch):
    monkeypatch.setattr("adjudge.spans.opener", None)
    monkeypatch.setattr("adjudge.tracing.export.destination", None)
