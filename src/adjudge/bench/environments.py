"""An environment of its own for each peer, built on first use from pinned packages."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from adjudge._internal.paths import cache_dir
from adjudge.errors import AdjudgeError

NODE = (22, 22)
"""The oldest Node.js that promptfoo runs on."""
QUIET = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_DISABLE_TIMEOUTS": "1",
    "RAGAS_DO_NOT_TRACK": "true",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
}


def python_environment(name: str, packages: Sequence[str]) -> list[str]:
    """The command that starts a Python which has these packages."""

    def python(folder: Path) -> str:
        return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))

    def install(folder: Path) -> None:
        if uv := shutil.which("uv"):
            _call(uv, "venv", "--no-project", "--python", sys.executable, folder)
            _call(uv, "pip", "install", "--compile-bytecode", "-p", python(folder), *packages)
        else:
            _call(sys.executable, "-m", "venv", folder)
            _call(python(folder), "-m", "pip", "install", *packages)

    return [python(_built(name, [*packages, sys.version], install))]


def node_environment(name: str, packages: Sequence[str]) -> list[str]:
    """The command that starts the program `name` from these npm packages."""
    node = _node()

    def install(folder: Path) -> None:
        path = f"{node.parent}{os.pathsep}{os.environ['PATH']}"
        flags = ("--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder)
        _call(shutil.which("npm", path=path) or "npm", "install", *flags, *packages, PATH=path)

    package = _built(name, packages, install) / "node_modules" / name
    script = json.loads((package / "package.json").read_bytes())["bin"][name]
    return [str(node), str(package / script)]


def _node() -> Path:
    if found := shutil.which("node"):
        major, minor = _call(found, "--version").lstrip("v").split(".")[:2]
        if (int(major), int(minor)) >= NODE:
            return Path(found)
    wanted = f"nodejs>={NODE[0]}.{NODE[1]},<25"

    def install(folder: Path) -> None:
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            raise AdjudgeError(
                f"promptfoo needs Node.js {NODE[0]}.{NODE[1]} or later. Install that, or "
                "micromamba, with which adjudge fetches it."
            )
        _call(
            conda, "create", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", wanted
        )

    return _built("node", [wanted], install) / "bin" / "node"


def _built(name: str, pins: Sequence[str], install: Callable[[Path], None]) -> Path:
    """Environments can't be moved, so one is built in place and marked when it is whole."""
    from filelock import FileLock

    digest = hashlib.sha256(" ".join(pins).encode()).hexdigest()[:8]
    folder = cache_dir().absolute() / "environments" / f"{name}-{digest}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            print(f"Installing {name} in {folder}. This happens once.", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / "ready").touch()
    return folder


def _call(*command: str | Path, **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise AdjudgeError(f"`{' '.join(map(str, command))}` failed:\n{done.stderr[-2000:]}")
    return done.stdout


def confined(url: str, home: Path) -> dict[str, str]:
    """A peer's variables: none of the user's keys or settings, and `url` as its only provider.

    `url` is its proxy too, and forwards nothing: promptfoo reports that its telemetry is off.
    """
    kept = ("PATH", "SYSTEMROOT", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR", "TEMP")
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        **QUIET,
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), url),
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), url),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        "OPENAI_API_KEY": "unused",
    }
