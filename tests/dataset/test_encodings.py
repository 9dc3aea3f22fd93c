import pytest

from adjudge.dataset import load_cases
from adjudge.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "é",
        "naïve – €5",
        "São João",
        "£5 ½ °C",
        "It’s “fine”",
        "Größe",
        "PokéMon Pokémon",
        "Perché è così",
        "10×3",
        "5 µm",
        "a — b",
        "Zoë’s résumé…",
        "Müller",
        "café",
        "Il server non è un server proxy",
        "the users’ files™ and more",
    ],
)
def test_a_few_accents_decode_however_far_in_they_are(write, text, encoding):
    for padding in ("", ("x" * 1000 + "\n") * 70):
        assert load_cases(write(f"input\n{padding}{text}\n", encoding=encoding))[-1].input == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_across_the_sample_s_end_decodes(write, encoding):
    for shift in range(4):
        text = "x" * shift + "语😀" * 12_000
        assert load_cases(write(f"input\n{text}\n", encoding=encoding))[0].input == text


@pytest.mark.parametrize(
    ("text", "encoding", "clear"),
    [
        ("Привет как дела? Это тест", "cp1251", True),
        ("Πότε ανοίγει το κατάστημα;", "cp1253", True),
        ("店は九時に開きます。", "shift_jis", True),
        ("가게는 아홉 시에 엽니다", "cp949", True),
        ("你好", "gbk", False),
        ("Kdy otevíráte? Otevřeno v devět", "cp1250", False),
        ("Mağaza saat kaçta açılıyor?", "cp1254", False),
        ("Größe für Müller", "mac_roman", False),
        ("Ačiū už jūsų žinutę.", "cp1257", False),
        ("Kad tiek atvērts baseins? No septiņiem līdz deviņiem.", "cp1257", False),
        ("¿Cuándo abre? Está abierta mañana.", "cp850", False),
    ],
)
def test_another_code_page_is_read_rightly_or_refused_until_named(write, text, encoding, clear):
    path = write("input\n" + "When does the shop open?\n" * 40 + text, encoding=encoding)
    assert load_cases(path, encoding=encoding)[-1].input == text
    if clear:
        assert load_cases(path)[-1].input == text
    else:
        with pytest.raises(InputError, match="encoding is unclear"):
            load_cases(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Wann öffnet der Laden? Um neun.", "cp850"),
        ("Le café ouvre à neuf heures.", "cp850"),
        ("Wann öffnet der Laden? Um neun.", "mac_roman"),
        ("Kargo ücreti ne kadar? Ücretsiz değil.", "cp1254"),
        ("Şifremi unuttum", "cp1254"),
        ("Kiek kainuoja? Penki eurų.", "cp1257"),
        ("Cik tas maksā? Pieci eiro.", "cp1257"),
        ("商店几点开门？九点。", "gbk"),
    ],
)
def test_one_short_row_is_not_taken_for_windows_1252(write, text, encoding):
    try:
        assert load_cases(write(f"input\n{text}\n", encoding=encoding))[0].input == text
    except InputError as error:
        assert "--encoding" in str(error)
