import csv
import datetime
import io
import json
import tracemalloc

import openpyxl
import pytest

from adjudge.dataset import CaseFile, decoding, load_cases, read_rows
from adjudge.errors import InputError
from adjudge.test_case import LLMTestCase

TABLE = [
    ["ID", "Question", "Answer", "Contexts"],
    ["007", "Where, and when?", "It’s a “café”;\nin São Paulo.", '["a | b; c", "d"]'],
    ["8", "Price?", "€5", "One chunk, whole."],
]
CASES = [
    LLMTestCase(q, a, retrieval_context=chunks, metadata={"id": id})
    for (id, q, a, _), chunks in zip(TABLE[1:], (["a | b; c", "d"], [TABLE[2][3]]), strict=True)
]
RECORDS = [dict(zip(TABLE[0], row, strict=True)) for row in TABLE[1:]]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in RECORDS)


def table(lines=TABLE, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(lines)
    return text.getvalue()


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, lines in sheets.items():
            sheet = book.create_sheet(name)
            for line in lines:
                sheet.append(line)
        book.save(tmp_path / "cases.xlsx")
        return tmp_path / "cases.xlsx"

    return workbook


MESSY = {
    "clean": table(lineterminator="\n"),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "sep line": "sep=;\r\n" + table(delimiter=";"),
    "title": "Results, March\nAuthor:;QA\n\n" + table(delimiter=";"),
    "padded title": table([["Questions", "", "", ""], *TABLE]),
    "blank rows": table([[], TABLE[0], [""] * 4, TABLE[1], [" "], TABLE[2], []]),
    "empty columns": table([["", *row, "", ""] for row in TABLE]),
    "repeated header": table([*TABLE[:2], *TABLE[::2]]),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", MESSY)
def test_a_messy_table_reads_like_a_clean_one(write, form, encoding):
    assert load_cases(write(MESSY[form], encoding=encoding)) == CASES


@pytest.mark.parametrize("body", ["q,a\nr,b,c\n", "q,a\nr,b\n", "p,a,b\nq,a\nr,b\ns,c\n"])
def test_empty_cells_may_be_left_off_the_end_of_a_row(write, body):
    padded = "".join(line + "," * (2 - line.count(",")) + "\n" for line in body.splitlines())
    header = "input,output,expected\n"
    assert load_cases(write(header + body)) == load_cases(write(header + padded))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", JSONL.replace("}\n", "}\r\n\r\n")),
        ("a.json", JSONL),
        ("a.jsonl", RECORDS),
        ("a.json", RECORDS),
        ("a.json", dict(enumerate(RECORDS))),
        ("a.json", {"columns": TABLE[0], "index": [0, 1], "data": TABLE[1:]}),
        ("a.json", {"name": "set", "prompt": "v2", "test_cases": RECORDS}),
        ("a.json", {name: [row[name] for row in RECORDS] for name in TABLE[0]}),
        ("a.json", {name: {i: row[name] for i, row in enumerate(RECORDS)} for name in TABLE[0]}),
        ("a.json", {name: {f"q{row['ID']}": row[name] for row in RECORDS} for name in TABLE[0]}),
    ],
)
def test_every_shape_of_json_reads_the_same(write, name, data, encoding):
    text = data if isinstance(data, str) else json.dumps(data, indent=1)
    assert load_cases(write(text, name, encoding)) == CASES


def test_one_json_object_is_one_case(write):
    [case] = load_cases(write('{"input": "q", "contexts": ["a", "b"], "output": NaN}', "a.json"))
    assert case == LLMTestCase("q", retrieval_context=["a", "b"])
    [talk] = load_cases(write('{"messages": [{"role": "user", "content": "Hi"}]}', "a.json"))
    assert talk.input == "Hi"
    pair = {"input": {"role": "user", "content": "q"}, "output": {"role": "ai", "content": "a"}}
    [case] = load_cases(write(json.dumps(pair), "a.json"))
    assert (case.input, case.actual_output) == ("q", "a")


def test_spaces_typed_after_commas_are_dropped(write):
    assert load_cases(write('question, answer\nWhy?, "a, b"\n')) == [LLMTestCase("Why?", "a, b")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "input,output\nq,a\nq,a,b\n", r"a\.csv, row 3, after column 'output'"),
        ("a.csv", 'input,output\n"q\nq",a\nq\n', r"row 3 \(line 4\), column 'output'"),
        ("a.csv", "input,output,x\np,a,1\nq,one\ntwo,2\n", "row 3, column 'x': the row ends"),
        ("a.csv", 'input,output\nq,"a\nq,b\n', "row 2: a quoted cell is not closed"),
        ("a.csv", 'input,output\nq,"a\nq,"b"\n', "row 2: a quoted cell is not closed"),
        ("a.csv", "Title\n\ninput,output\n,a\n", "row 4: The column 'input' is empty"),
        ("a.csv", "input,x,x\nq,1,2\n", "row 1: two columns are named 'x'"),
        ("a.csv", "text,kind\nWhy?,question\nSo.,remark\n", r"No column.*'text', 'kind'"),
        ("a.csv", "input,contexts\nq,\"['a', 'b\"\n", "row 2, column 'contexts': This list"),
        ("a.csv", "input\n“é”\n".encode() + b"\xe9\n", "line 3: not utf-8"),
        ("a.csv", "input,output\n", "holds no cases"),
        ("a.csv", "", "holds no cases"),
        ("a.jsonl", '{"input": "q"}\n\n{"input": }\n', "line 3, column 11: not valid JSON"),
        ("a.jsonl", '{"input": "q", "input": "r"}', "line 1: The key 'input' appears twice"),
        ("a.json", '[{"input": "q"}, 3]', "item 2: expected a JSON object"),
        ("a.json", '{"input": ["q", "r"], "output": ["a"]}', "differ in length"),
        ("a.json", '{"a": [{"input": "q"}], "b": [{"input": "r"}]}', "several lists"),
        ("a.json", "[" * 5000, "nested at most"),
        ("a.jsonl", '{"input": "q", "x": ' + "[" * 101 + "]" * 101 + "}", "nested at most"),
        ("a.xlsx", "input\nq\n", "not xlsx"),
        ("a.pdf", "", "must end in"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_place(write, name, text, message):
    with pytest.raises(InputError, match=message):
        load_cases(write(text, name))


def test_a_missing_file_or_column_is_named(write, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_cases(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="has no column 'reply'"):
        load_cases(write("input,output\nq,a\n"), {"actual_output": "reply"})


def test_sizes_past_the_limits_are_refused(write, workbook, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_LINE", 100)
    monkeypatch.setattr(decoding, "MAX_LOADED_BYTES", 10_000)
    with pytest.raises(InputError, match="line 1: over 100 characters"):
        load_cases(write(json.dumps({"input": "x" * 100}), "a.jsonl"))
    for path in (write(" " * 10_001, "a.json"), workbook(cases=[["input"], ["x" * 30_000]])):
        with pytest.raises(InputError, match="the limit is"):
            load_cases(path)


def test_a_long_cell_loads_and_leaves_the_csv_module_alone(write):
    before = csv.field_size_limit()
    assert len(load_cases(write("input\n" + "x" * 1_000_000))[0].input) == 1_000_000
    assert csv.field_size_limit() == before


def test_a_workbook_reads_like_a_table(workbook):
    path = workbook(notes=[["About", "this"]], cases=[[], ["Title"], *TABLE])
    assert load_cases(path) == CASES
    assert next(CaseFile(path).located())[0].endswith("sheet 'cases', row 4")


def test_a_workbook_s_values_read_as_they_are_shown(workbook):
    values = [7, 0.1 + 0.2, datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30), True]
    cases = load_cases(workbook(cases=[["input"], *([v] for v in [*values, "007", "#N/A"])]))
    shown = ["7", "0.3", "2024-03-01", "2024-03-01 09:30:00", "TRUE", "007", "#N/A"]
    assert [case.input for case in cases] == shown


def test_a_workbook_s_escaped_control_characters_are_restored(workbook):
    [case] = load_cases(workbook(cases=[["input"], ["a_x000D__x000A_b_x000B_c_x0020_d"]]))
    assert case.input == "a\r\nb\vc_x0020_d"


def test_two_sheets_of_cases_need_a_choice(workbook):
    path = workbook(old=TABLE[:2], new=TABLE)
    with pytest.raises(InputError, match="several tables"):
        load_cases(path)
    assert load_cases(path, sheet="new") == CASES


def test_rows_keep_any_columns(write):
    path = write("A title\n,post,Normalized Claim\n3,Hi,\n")
    expected = [(f"{path}, row 3", {"column 1": "3", "post": "Hi", "Normalized Claim": None})]
    assert list(read_rows(path, ["post"])) == list(read_rows(path)) == expected


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_case_file_is_read_again_in_flat_memory(write, name):
    line = json.dumps({"input": "x" * 4000}) if name == "a.jsonl" else "x" * 4000
    file = CaseFile(write("input\n" * (name == "a.csv") + f"{line}\n" * 1000, name))
    assert sum(1 for _ in file) == 1000
    tracemalloc.start()
    count, peak = sum(1 for _ in file), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < 1_500_000  # The file has 4 MB.


def test_a_stray_cell_far_away_costs_nothing(workbook):
    book = openpyxl.load_workbook(path := workbook(cases=TABLE))
    book["cases"]["Z1048576"] = " "
    book.save(path)
    cases = [(place[-5:], case) for place, case in CaseFile(path).located()]
    assert cases == list(zip(["row 2", "row 3"], CASES, strict=True))


def test_a_spreadsheet_s_error_is_no_answer(write, workbook):
    lines = [["input", "output", "expected"], ["q", "#N/A", "#N/A"]]
    for path in (write(table(lines)), workbook(cases=lines)):
        with pytest.raises(InputError, match="row 2, column 'output': #N/A is a spreadsheet's"):
            load_cases(path)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_joined_files_read_as_one(write, quoting):
    assert load_cases(write(table(quoting=quoting).encode("utf-8-sig") * 2)) == CASES * 2
    assert load_cases(write(JSONL.encode("utf-8-sig") * 2, "a.jsonl")) == CASES * 2
    with pytest.raises(InputError, match=r"row 4.*: a second header"):
        load_cases(write(table() + table([row[::-1] for row in TABLE])))


@pytest.mark.parametrize("groups", [["Input", "", "Output", ""], ["", "Input", "Output", ""]])
def test_a_row_of_group_names_is_not_the_header(write, workbook, groups):
    for path in (write(table([groups, *TABLE])), workbook(cases=[groups, *TABLE])):
        assert load_cases(path) == CASES


def test_spaces_after_a_closing_quote_are_dropped(write):
    path = write('input,output\n"q" ,"say ""a"" ,\nb"  \nr,"c" \ns,"d" e\n')
    rows = read_rows(path)
    assert [next(rows)[1]["output"] for _ in range(2)] == ['say "a" ,\nb', "c"]
    with pytest.raises(InputError, match=r"row 4 \(line 5\): a quoted cell"):
        next(rows)
