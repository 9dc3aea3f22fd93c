import pytest
from typer.testing import CliRunner

from adjudge._internal.paths import cache_dir
from adjudge.cli.cache import command
from adjudge.errors import InputError
from adjudge.models.calling import reply_store


def run(*arguments):
    result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


@pytest.fixture
def filled():
    for key in (b"old", b"new", b"steps"):
        reply_store.store.put(key, "private words", lasting=key == b"steps")
    with reply_store.store.opened() as connection:
        connection.execute("UPDATE replies SET written = 0 WHERE key != ?", (b"new",))


def test_info_and_prune(filled):
    assert "Replies: 3 (1 expired, 1 with no expiry)" in run()
    assert "deleted: 1." in run("prune")
    assert "Replies: 2 (0 expired" in run("info")


def test_clear_keeps_steps_unless_told_otherwise(filled):
    assert "--all" in run("clear")
    assert [reply_store.store.get(key) for key in (b"new", b"steps")] == [None, "private words"]
    run("clear", "--all")
    assert not any(b"private words" in file.read_bytes() for file in cache_dir().iterdir())


def test_looking_creates_nothing():
    assert "no cache" in run("info")
    assert not cache_dir().exists()


def test_clear_deletes_a_damaged_cache_and_nothing_else():
    cache_dir().mkdir()
    for name in (reply_store.FILE_NAME, "data.csv"):
        (cache_dir() / name).write_text("not a database " * 100)
    with pytest.raises(InputError, match="not a database"):
        run("info")
    assert "damaged" in run("clear")
    assert [file.name for file in cache_dir().iterdir()] == ["data.csv"]
