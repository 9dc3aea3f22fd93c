"""One handbook: as HTML, printed to PDF by Chromium, and written by python-docx."""

import shutil
from pathlib import Path

import pypdfium2
import pytest

from adjudge import InputError
from adjudge.errors import MissingExtraError
from adjudge.generate import read_passages

FOLDER = Path(__file__).with_name("documents")


@pytest.mark.parametrize("suffix", ["html", "pdf", "docx"])
def test_each_format_gives_the_same_passages(suffix):
    returns, prices = read_passages(FOLDER / f"handbook.{suffix}")
    assert "Bikes can be returned within 30 days & the café refunds €5." in returns.text
    assert "Brake check 25 euros" in prices.text.replace(" | ", " ")
    assert "NOT CONTENT" not in returns.text + prices.text
    assert prices.place == f"handbook.{suffix}" + ", page 2" * (suffix == "pdf")


def test_html_is_read_in_the_encoding_that_it_declares(tmp_path):
    page = '<meta charset="windows-1251"><p>Велосипед можно вернуть за месяц.'
    (tmp_path / "A.HTM").write_bytes(page.encode("cp1251"))
    assert read_passages(tmp_path)[0].text == "Велосипед можно вернуть за месяц."


def test_a_bad_file_is_an_error_alone_and_is_named_in_a_folder(tmp_path):
    shutil.copy(FOLDER / "handbook.docx", tmp_path)
    for name in ("cut.pdf", "cut.docx", "~$handbook.docx"):
        (tmp_path / name).write_bytes(b"not that")
    with pypdfium2.PdfDocument.new() as scan:
        scan.new_page(100, 100)
        scan.save(tmp_path / "scan.pdf")
    skipped = []
    assert len(read_passages(tmp_path, skipped.append)) == 2
    assert [line.split()[1] for line in skipped] == ["cut.docx.", "cut.pdf.", "scan.pdf."]
    with pytest.raises(InputError, match="OCR"):
        read_passages(tmp_path / "scan.pdf")


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="pip install"):
        read_passages(FOLDER / "handbook.pdf")
