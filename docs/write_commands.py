"""Write commands.md from each command's --help."""

from pathlib import Path

import click

from mieds.cli import STAGES, main


def reference():
    root = click.Context(main, info_name="mieds", **main.context_settings | {"terminal_width": 100})
    parts = ["# Commands\n\nMade from `--help` by `make docs`."]
    for stage, commands in STAGES.items():
        parts.append(f"## {stage}")
        for name in commands:
            command = main.get_command(root, name)
            parts.append(
                f"### {name}\n\n```text\n{command.get_help(click.Context(command, root, name))}\n```"
            )
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")
