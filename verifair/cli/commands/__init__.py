"""The subcommands of `verifair`, with a module for each task under which `verifair --help` lists them.

Each analysis is imported only when it runs, so that the command starts quickly.
"""

import click

from verifair.cli.commands import changing, explaining, finding, reporting
from verifair.version import __version__

_TASKS = (finding.task, changing.task, reporting.task, explaining.task)


class _GroupedByTask(click.Group):
    """A group whose help has a heading for each task."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for task in _TASKS:
            with formatter.section(str(task.name)):
                formatter.write_dl(
                    [(name.ljust(width), each.get_short_help_str(80)) for name, each in task.commands.items()]
                )


@click.group(
    cls=_GroupedByTask,
    commands=[command for task in _TASKS for command in task.commands.values()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="verifair %(version)s")
def root() -> None:
    """Prove whether a protected attribute can change a decision.

    Start with: verifair check hire.py --secret gender
    """
