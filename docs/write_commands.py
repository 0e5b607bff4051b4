"""Write commands.md from each command's --help."""

from collections import Counter
from pathlib import Path

import click

from mieds.cli import STAGES, main

SHARED_BY = 4  # an option that this many commands have is described once


def reference():
    root = click.Context(main, info_name="mieds", **main.context_settings)
    names = [name for commands in STAGES.values() for name in commands]
    contexts = {name: click.Context(main.get_command(root, name), root, name) for name in names}
    options = {
        name: [p.get_help_record(context) for p in context.command.params if isinstance(p, click.Option)]
        for name, context in contexts.items()
    }
    counts = Counter(option for own in options.values() for option in own)
    shared = [option for option, count in counts.items() if count >= SHARED_BY]

    page = click.HelpFormatter(width=110)
    page.write("# Commands\n\nMade from `--help` by `make docs`. Several commands share these options:\n")
    page.write("\n```text\n")
    page.write_dl(shared)
    page.write("```\n")
    for stage, commands in STAGES.items():
        page.write(f"\n## {stage}\n")
        for name in commands:
            context = contexts[name]
            page.write(f"\n### {name}\n\n```text\n")
            usual = [f"[{option[0].split()[0]}]" for option in options[name] if option in shared]
            arguments = context.command.collect_usage_pieces(context)[1:]
            page.write_usage(context.command_path, " ".join([*arguments, *usual]))
            context.command.format_help_text(context, page)
            if own := [option for option in options[name] if option not in shared]:
                page.write_paragraph()
                with page.indentation():
                    page.write_dl(own)
            page.write("```\n")
    return page.getvalue()


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(reference(), encoding="utf-8")
