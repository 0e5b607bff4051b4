"""Self-contained HTML pages. Templates extend `page.html` and may import `parts.html`."""

from pathlib import Path

from mieds import __version__
from mieds.core.console import percent
from mieds.core.errors import MiedsError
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
    )
    environment.filters.update(percent=percent, thousands="{:,}".format)
    environment.globals.update(version=__version__, zip=zip)
    return environment.get_template(template).render(values)


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def write_page(path: Path, package: str, template: str, **values: object) -> None:
    if not is_page(path):
        raise MiedsError(f"{path}: a page's name must end in .html, so that it replaces no data.")
    write_bytes(path, render(package, template, **values).encode())
