"""YAML that people typed: every value stays text, and mistakes are named by line."""

from pathlib import Path
from typing import Any

import yaml

from mieds.core.errors import MiedsError

MAX_CHARACTERS = 4_000_000
MAX_DEPTH = 20


class _TextLoader(yaml.CBaseLoader):
    """The base loader keeps an item named `no` or `1.10` as typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, path: Path) -> Any:
    """Parse YAML, or JSON, which is a part of it."""
    if len(text) > MAX_CHARACTERS:
        raise MiedsError(f"{path}: longer than {MAX_CHARACTERS:,} characters. Is it the right file?")
    # Chinese input methods and word processors type these where a space is meant.
    text = text.replace("\xa0", " ").replace("\u3000", "  ")
    try:
        depth = 0
        for event in yaml.parse(text, _TextLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise MiedsError(f"{path}: nested more than {MAX_DEPTH} levels deep. Is it the right file?")
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise MiedsError(
            f"{path}{line}: {error.problem}. Fix it there: indent with spaces, and follow each key with `: `."
        ) from error
    except yaml.YAMLError as error:
        raise MiedsError(f"{path}: not YAML text ({' '.join(str(error).split())}).") from error
