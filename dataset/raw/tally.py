"""What a run read, joined, dropped and masked."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Change:
    what: str
    dialogue_id: str
    before: str
    after: str


@dataclass
class Tally:
    files: int = 0
    dialogues_read: int = 0
    messages_read: int = 0
    dialogues: int = 0
    utterances: int = 0
    windows: int = 0
    joined: int = 0  # messages that went on the end of the one before
    reordered: int = 0  # dialogues that a time or sequence put in another order
    renamed: int = 0  # dialogues whose id was taken
    skipped: int = 0  # broken records
    left_out: Counter[str] = field(default_factory=Counter)  # what is not a message, or holds none
    dropped: Counter[str] = field(default_factory=Counter)  # whole messages, by rule
    trimmed: Counter[str] = field(default_factory=Counter)  # messages that lost a part, by rule
    masked: Counter[str] = field(default_factory=Counter)  # personal details, by kind

    def summary(self) -> str:
        """A line for each thing that happened."""
        lines = [
            f"Read {counted(self.messages_read, 'message')} in {counted(self.dialogues_read, 'dialogue')} "
            f"from {counted(self.files, 'file')}."
        ]
        for verb, counts in (
            ("Left out", self.left_out),
            ("Dropped messages", self.dropped),
            ("Trimmed messages", self.trimmed),
            ("Masked", self.masked),
        ):
            if counts:
                lines.append(f"{verb}: {', '.join(f'{what} {n:,}' for what, n in counts.most_common())}.")
        for count, noun, sentence in (
            (self.joined, "message", "Joined {} to the same speaker's previous one."),
            (self.reordered, "dialogue", "Sorted the messages of {} by time or sequence."),
            (self.renamed, "id", "Put the file's name before {} already in use."),
            (self.skipped, "broken record", "Skipped {}."),
        ):
            if count:
                lines.append(sentence.format(counted(count, noun)))
        return "\n".join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass
class Examples:
    """The first few changes of each kind, for a preview. They hold unmasked text and are never stored."""

    per_kind: int = 0
    changes: dict[str, list[Change]] = field(default_factory=dict)

    def room(self, what: str) -> int:
        return self.per_kind - len(self.changes.get(what, ()))

    def add(self, what: str, dialogue_id: str, before: str, after: str) -> None:
        if self.room(what) and all(before != shown.before for shown in self.changes.get(what, ())):
            self.changes.setdefault(what, []).append(Change(what, dialogue_id, before, after))
