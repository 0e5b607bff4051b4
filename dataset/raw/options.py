"""How raw consultations are read and prepared."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mieds.dataset.raw.field_names import FIELD_NAMES


@dataclass(frozen=True)
class RawOptions:
    join: bool = True
    clean: bool = True
    mask: bool = True
    rules: str | Path | None = None  # a file of further cleaning rules
    speakers: Mapping[str, str] = field(default_factory=dict)  # 护士 -> patient, doctor, drop or text
    columns: Mapping[str, str] = field(
        default_factory=dict
    )  # id, speaker, text or order -> its header or key

    def names_of(self, name: str) -> tuple[str, ...]:
        """The headers or keys that may hold a field, best first."""
        if name not in self.columns:
            return FIELD_NAMES[name]
        return () if self.columns[name] == "none" else (self.columns[name],)


DEFAULTS = RawOptions()
