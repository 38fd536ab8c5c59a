"""The commands, by purpose. Each is built only when it is asked for, which keeps the start quick."""

from importlib import import_module
from inspect import getdoc
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

# A command is the function of its name in that module, or else the module's `app`.
_BY_PURPOSE = {
    "Work": {
        "agent": "agent",
        "apply": "changes",
        "undo": "changes",
        "review": "review",
        "runs": "runs",
        "manager": "manager",
    },
    "Backlog": {"task": "task", "work": "work", "crew": "crew"},
    "Search and remember": {
        "ask": "ask",
        "search": "library",
        "index": "library",
        "chroma-init": "library",
        "memory": "memory",
    },
    "Set up and measure": {"doctor": "doctor", "demo": "agent", "model": "model", "bench": "bench"},
}
_HOMES = {name: (module, purpose) for purpose, names in _BY_PURPOSE.items() for name, module in names.items()}


class Commands(TyperGroup):
    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self.commands = dict.fromkeys(_HOMES, TyperCommand(None))  # for the suggestions after a typo
        self._is_listing = False

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_HOMES)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self._is_listing = True
        try:
            super().format_help(ctx, formatter)
        finally:
            self._is_listing = False

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _HOMES:
            return None
        home, purpose = _HOMES[cmd_name]
        module = import_module(f"ruchat.cli.{home}")
        function, group = getattr(module, cmd_name.replace("-", "_"), None), getattr(module, "app", None)
        if self._is_listing:
            text = getdoc(function) if function or group is None else group.info.help
            return TyperCommand(cmd_name, help=text, rich_help_panel=purpose)
        holder = typer.Typer(add_completion=False)
        if group:
            holder.add_typer(group, name=cmd_name)
        else:
            holder.command(cmd_name)(getattr(module, cmd_name.replace("-", "_")))
        return typer.main.get_group(holder).commands[cmd_name]


def show_no_type_for_flags() -> None:
    """Typer would put <bool> beside each, as if it took a value."""
    option: Any = TyperOption
    if shown := getattr(option, "display_type_rich", None):
        option.display_type_rich = lambda self, ctx: None if self.is_flag else shown(self, ctx)
