"""`adjudge cache`: look after the reply cache."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from adjudge._internal.paths import cache_dir
from adjudge._internal.printing import printable
from adjudge.errors import InputError
from adjudge.models.calling import reply_store

command = typer.Typer(help="Show, prune or clear the cache of judges' replies.")


@command.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        info()


@command.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    with _opened() as connection:
        query = "SELECT count(*), total(lasting), total(NOT lasting AND written <= ?) FROM replies"
        total, lasting, expired = connection.execute(
            query, (time.time() - reply_store.life(),)
        ).fetchone()
    print(printable(f"File: {_files()[0]}"))
    print(f"Size: {sum(file.stat().st_size for file in _files() if file.exists()) / 1e6:.1f} MB")
    print(f"Replies: {total:,} ({expired:,.0f} expired, {lasting:,.0f} with no expiry)")
    print(f"Life: {reply_store.life() / reply_store.DAY:g} days")


@command.command()
def prune() -> None:
    """Delete expired replies."""
    with _opened() as connection:
        count = reply_store.prune(connection)
        _shrink(connection)
    print(f"Expired replies deleted: {count:,}.")


@command.command()
def clear(
    everything: Annotated[
        bool, typer.Option("--all", help="Also delete G-Eval steps, which may change scores.")
    ] = False,
) -> None:
    """Delete cached replies. G-Eval steps stay, so later runs grade the same way."""
    try:
        with _opened() as connection:
            query = "DELETE FROM replies WHERE ? OR NOT lasting"
            count = connection.execute(query, (everything,)).rowcount
            kept = connection.execute("SELECT count(*) FROM replies").fetchone()[0]
            _shrink(connection)
    except InputError as error:
        damaged = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF not in damaged:
            raise
        for file in _files():
            file.unlink(missing_ok=True)
        print("The cache was damaged, and has been deleted.")
        return
    print(f"Replies deleted: {count:,}.")
    if kept:
        print(f"Kept, with no expiry: {kept:,}. These are G-Eval steps; --all deletes them too.")


def _files() -> list[Path]:
    return [cache_dir() / f"{reply_store.FILE_NAME}{suffix}" for suffix in ("", "-wal", "-shm")]


@contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    if not _files()[0].exists():
        print(printable(f"There is no cache at {_files()[0]}."))
        raise typer.Exit
    try:
        with reply_store.store.opened() as connection:
            yield connection
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Can't use the cache {_files()[0]}: {error}.") from error


def _shrink(connection: sqlite3.Connection) -> None:
    connection.execute("VACUUM")
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
