import base64
import weakref

import pytest

from adjudge import InputError, images
from adjudge.test_case import LLMTestCase, MLLMImage


def image(number):
    return MLLMImage(base64.b64encode(b"%9d" % number).decode(), "image/png")


def test_an_image_lives_no_longer_than_its_case():
    seen = []
    for number in range(200):
        seen.append(weakref.ref(LLMTestCase(f"What is {image(number)}?").images[0]))
    assert sum(ref() is not None for ref in seen) <= 16


def test_texts_may_be_formatted_long_before_their_cases_and_reused():
    template, texts = f"{image(-1)}", [f"{image(number)}" for number in range(200)]
    assert all(len(LLMTestCase(template + text).images) == 2 for text in texts)


def test_an_image_that_had_to_be_let_go_is_an_error_and_never_plain_text(monkeypatch):
    monkeypatch.setattr(images, "_WAITING_BYTES", 5000)
    texts = [f"{image(number)}" for number in range(1000, 1020)]
    assert LLMTestCase(texts[-1]).images
    with pytest.raises(InputError, match="Keep a reference"):
        LLMTestCase(texts[0])


def test_a_file_url_may_hold_a_space(tmp_path):
    (path := tmp_path / "my café.png").write_bytes(b"png")
    assert {MLLMImage(url=url).data() for url in (path.as_uri(), f"file://{path}")} == {"cG5n"}


def test_base64_may_be_bytes_and_a_scheme_upper_case():
    assert MLLMImage(b"AAAA", "image/png").id == MLLMImage("AAAA", "image/png").id
    assert MLLMImage(url="HTTPS://example.com/a.png").local is False
