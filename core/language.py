"""The language of pages and workbooks. Texts are written in English, and translated in `locale/zh/*.po`."""

import locale
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from gettext import NullTranslations
from io import BytesIO
from pathlib import Path

from mieds.core.errors import MiedsError

LANGUAGES = ("zh", "en")
CATALOGUES = Path(__file__).with_name("locale")
_chosen: ContextVar[str | None] = ContextVar("language", default=None)


@contextmanager
def in_language(language: str | None) -> Iterator[None]:
    """Write pages and workbooks in `zh` or `en` for the length of the block, whatever the locale."""
    if language not in (None, *LANGUAGES):
        raise MiedsError(f"--language {language}: choose from {', '.join(LANGUAGES)}.")
    token = _chosen.set(language)
    try:
        yield
    finally:
        _chosen.reset(token)


def current_language() -> str:
    named = map(os.environ.get, ("MIEDS_LANGUAGE", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    # Windows sets none of those, and calls its locale Chinese (Simplified)_China.
    name = _chosen.get() or next(filter(None, named), None) or locale.getlocale()[0] or ""
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


def translations() -> NullTranslations:
    return _translations(current_language())


def gettext(text: str) -> str:
    """Import it as `_`, and fill in values afterwards: `_("%(count)s windows") % {"count": 3}`."""
    return translations().gettext(text)


@cache
def _translations(language: str) -> NullTranslations:
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po
    from babel.support import Translations

    merged = Translations()
    for path in sorted((CATALOGUES / language).glob("*.po")):
        compiled = BytesIO()
        write_mo(compiled, read_po(BytesIO(path.read_bytes()), language))
        merged.merge(Translations(BytesIO(compiled.getvalue())))
    return merged
