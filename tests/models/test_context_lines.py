"""A context is numbered in lines, which a judge names as its evidence."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from adjudge.models.prompting.lines import context_lines, numbered_context
from adjudge.questions import Check, Task


def check_on(chunks):
    material = {"context": chunks}
    return Check(instructions="", material=material, items=["a"], verdicts={}, task=Task.SUPPORT)


def test_a_json_record_is_cut_into_lines_and_code_keeps_its_indent():
    record = json.dumps({f"field_{n}": f"value {n}" for n in range(100)})
    code = "def total(prices, discount_rate, tax_rate):\n    Total = sum(prices)"
    lines = context_lines(check_on([record, code]))
    assert max(map(len, lines)) < 200
    assert lines[-1] == "    Total = sum(prices)"


PIECES = [
    "The shop on the high street opens at 9 every weekday.",
    "It closes at 5, except on Fridays, when it closes at 8.",
    "今天下雨。",
    "No.",
    "x" * 130,
    '{"a":1,"b":2}',
    *" \n\t\r,;|-",
    "[1]",
    "7: ",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), max_size=3))
def test_numbering_loses_no_text_and_each_line_is_the_contexts_own(chunks):
    check = check_on(chunks)
    lines = context_lines(check)
    assert re.sub(r"\s", "", "".join(lines)) == re.sub(r"\s", "", "".join(chunks))
    assert all(line.strip() and any(line in chunk for chunk in chunks) for line in lines)
    shown = numbered_context(check).replace("\n\n", "\n")
    assert shown == "\n".join(f"{n}: {line}" for n, line in enumerate(lines, 1)).replace(
        "\n\n", "\n"
    )
