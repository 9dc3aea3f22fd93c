import pytest
from hypothesis import given
from hypothesis import strategies as st

from adjudge import InputError
from adjudge.generate import read_passages

PAGE = """---
title: Shop
---
# Shop

## Hours
The shop opens at nine. It shuts at five.

```sh
# not a heading
open
```

## Café
The café sells crêpes and tea.
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_page_is_cut_at_its_headings_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "Shop.MD").write_text(PAGE, encoding, newline=newline)
    hours, cafe = read_passages(tmp_path)
    assert hours[:3] == (PAGE[PAGE.index("# Shop") : PAGE.index("\n\n## Café")], "Shop.MD", 4)
    assert cafe[:3] == ("## Café\nThe café sells crêpes and tea.", "Shop.MD", 14)


def test_copies_hidden_files_and_other_kinds_are_skipped(tmp_path):
    for name in ("a.txt", "more/copy.txt", ".git/x.txt", "code.py"):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(
            "The shop opens at nine." + ("" if name.endswith(("a.txt", "y.txt")) else name)
        )
    assert [source.file for source in read_passages(tmp_path)] == ["a.txt"]
    assert read_passages(tmp_path / "more/copy.txt")[0].file == "copy.txt"


def test_nothing_to_read_is_an_error(tmp_path):
    (tmp_path / "empty.md").write_text("# Only a title, and no more\n")
    for path, message in ((tmp_path, "holds no text"), (tmp_path / "absent", "no such")):
        with pytest.raises(InputError, match=message):
            read_passages(path)


@given(st.lists(st.tuples(st.integers(4, 500), st.sampled_from([". ", ".\n\n", " "])), min_size=1))
def test_passages_are_bounded_pieces_of_the_file_at_their_lines(tmp_path, parts):
    text = "".join(f"Word{n} " * size + "end" + stop for n, (size, stop) in enumerate(parts))
    (tmp_path / "a.txt").write_text(text)
    for source in read_passages(tmp_path):
        assert len(source.text) <= 3000
        assert source.text in "\n".join(text.split("\n")[source.line - 1 :])
