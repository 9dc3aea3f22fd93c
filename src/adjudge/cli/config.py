"""The config file of `adjudge run`: the judge, the metrics and the gate."""

from __future__ import annotations

import json
import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from adjudge._internal.atomic import atomic_write
from adjudge._internal.literals import parse_share
from adjudge._internal.values import to_text
from adjudge.cli.options import judge_from
from adjudge.errors import InputError
from adjudge.gate import Gate
from adjudge.questions import Judge


@dataclass(frozen=True)
class Config:
    judge: str | dict[str, Any] = field(default_factory=dict)
    fallbacks: list[str | dict[str, Any]] = field(default_factory=list)
    metrics: list[str | dict[str, Any]] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    matrix: dict[str, Any] | None = None
    min_pass_rate: float | str | None = None
    min_scored: float | str | None = None
    min_paired: float | str | None = None
    fail_on_new_failure: bool = False

    def gate(self, has_baseline: bool) -> Gate:
        """The file also serves the first run, which has no baseline to fail against."""
        given = {key: vars(self)[key] for key in ("min_pass_rate", "min_scored", "min_paired")}
        shares = {key: parse_share(value) for key, value in given.items() if value is not None}
        return Gate(fail_on_new_failure=self.fail_on_new_failure and has_baseline).changed(**shares)

    def metrics_under(self, **flags: object) -> list[str | dict[str, Any]]:
        """The metrics, without the options of their own that a flag sets for all."""
        return [
            one if isinstance(one, str) else {k: v for k, v in one.items() if flags.get(k) is None}
            for one in self.metrics
        ]

    def judge_settings(
        self, model: str | None, base_url: str | None, api_key_env: str | None
    ) -> dict[str, Any]:
        """Flags win. A key that the file names never follows a flag to another model or URL."""
        settings = {} if model else model_settings(self.judge)
        if base_url:
            settings.update(base_url=base_url, api_key_env=None)
        if api_key_env:
            settings.update(api_key_env=api_key_env)
        return {"model": model, **settings}

    def build_judge(
        self, model: str | None, base_url: str | None, api_key_env: str | None, fallbacks: list[str]
    ) -> Judge:
        primary = judge_from(**self.judge_settings(model, base_url, api_key_env))
        others = [
            judge_from(**{"model": "", **model_settings(one)})
            for one in fallbacks or self.fallbacks
        ]
        if not others:
            return primary
        from adjudge.models import FallbackModel

        return FallbackModel(primary, *others)


def model_settings(judge: str | dict[str, Any]) -> dict[str, Any]:
    settings = {"model": judge} if isinstance(judge, str) else dict(judge)
    if "api_key" in settings:
        raise InputError("A config file holds no keys. Name a variable with `api_key_env`.")
    return settings


def read_config(path: Path | None) -> Config:
    if path is None:
        return Config()
    import yaml

    from adjudge._internal.serialize import convert

    try:
        text = path.read_text("utf-8-sig")
        data = tomllib.loads(text) if path.suffix.lower() == ".toml" else yaml.safe_load(text)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"Can't read {path}: {error}") from None
    known = [item.name for item in fields(Config)]
    if isinstance(data, dict) and (unknown := [key for key in data if key not in known]):
        raise InputError(f"{path} has no setting {unknown[0]!r}. Use: {', '.join(known)}.")
    config: Config = convert(Config, {} if data is None else data, str(path))
    return config


def write_config(path: Path, config: Config) -> None:
    """Write the settings that are not defaults, as `read_config` reads them."""
    import tomli_w
    import yaml

    given = {key: value for key, value in vars(config).items() if value != vars(Config())[key]}
    data = json.loads(  # TOML has no null.
        to_text(given), object_hook=lambda one: {k: v for k, v in one.items() if v is not None}
    )
    if path.suffix.lower() == ".toml":
        text = tomli_w.dumps(data, multiline_strings=True)
    else:
        text = yaml.safe_dump(data, allow_unicode=True, sort_keys=False)
    with atomic_write(path) as draft:
        draft.write_text(text, "utf-8", errors="replace")
