"""Self-contained HTML pages. Templates extend `page.html` and may import `parts.html`."""

import re
from pathlib import Path

from mieds import __version__
from mieds.core.console import percent
from mieds.core.errors import MiedsError
from mieds.core.language import current_language, translations
from mieds.core.language import gettext as _
from mieds.core.reading import read_bytes
from mieds.core.writing import write_bytes


def render(package: str, template: str, **values: object) -> str:
    """Fill a template from `package`'s `templates` folder. In `.html` and `.xml`, values are escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("mieds.core")]),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    environment.policies["ext.i18n.trimmed"] = True
    environment.install_gettext_translations(translations(), newstyle=True)  # type: ignore[attr-defined]
    environment.filters.update(
        percent=lambda value: _("undefined") if value is None or value != value else percent(value),
        thousands="{:,}".format,
    )
    environment.globals.update(version=__version__, zip=zip, template=template, language=current_language())
    return environment.get_template(template).render(values)


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def check_page(path: Path, template: str) -> None:
    """A page replaces only an earlier page of its own kind."""
    if not is_page(path):
        raise MiedsError(f"{path}: a page's name must end in .html, so that it replaces no data.")
    earlier = read_bytes(path) if path.is_file() else b""
    named = re.search(rb'<meta name="generator" content="mieds ([^"]*)">', earlier)
    # Pages of 0.1 name no kind.
    if earlier and (named[1].decode() != template if named else b"<footer>mieds 0.1" not in earlier):
        raise MiedsError(f"{path}: holds another page, which would be lost. Choose another name.")


def write_page(path: Path, package: str, template: str, **values: object) -> None:
    check_page(path, template)
    write_bytes(path, render(package, template, **values).encode())
