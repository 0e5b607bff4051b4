from pathlib import Path

import pytest
from babel.messages.extract import extract_from_file

from mieds.core.language import current_language, gettext, in_language

ROOT = Path(__file__).resolve().parents[2]
OPTIONS = {"trimmed": "true", "silent": "false", "trim_blocks": "true", "lstrip_blocks": "true"}


@pytest.mark.parametrize("folder", ["core", "dataset", "annotate", "baseline", "notes"])
def test_every_marked_text_has_a_chinese_translation(folder):
    methods = {"*.py": "python", "*.html": "jinja2.ext:babel_extract"}
    marked = {
        text if isinstance(text, str) else text[0]
        for pattern, method in methods.items()
        for path in (ROOT / folder).rglob(pattern)
        for _, text, *_ in extract_from_file(method, path, options=OPTIONS)
    }
    with in_language("zh"):
        assert {text for text in marked if text and gettext(text) == text} == set()


def test_the_locale_chooses_unless_a_language_is_named(monkeypatch):
    monkeypatch.delenv("MIEDS_LANGUAGE")
    monkeypatch.setenv("LANGUAGE", "zh_CN.UTF-8")
    assert (current_language(), gettext("undefined")) == ("zh", "无法计算")
    with in_language("en"):
        assert gettext("undefined") == "undefined"
