"""Write the stub from which type checkers learn the names in `adjudge.metrics`."""

from pathlib import Path

from adjudge import metrics

STUB = Path(metrics.__file__).with_suffix(".pyi")


def stub() -> str:
    names = sorted(metrics._MODULES.items(), key=lambda entry: entry[::-1])
    lines = [f"from .{module} import {name} as {name}\n" for name, module in names]
    heading = "# Written from the registry by scripts/write_metrics_stub.py.\n"
    return "".join([heading, "# ruff: noqa: E501, I001\n# fmt: off\n", *lines])


if __name__ == "__main__":
    STUB.write_text(stub(), "utf-8")
