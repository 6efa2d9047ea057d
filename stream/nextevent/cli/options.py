"""Gives a command the flags of some settings, and the arguments that commands share.

Flags are made from the settings' own definitions, so a setting is declared once. A flag that is not
given is None, which lets the environment and the config file fill it in.

A command's help opens with the few flags that most runs need: Typer puts first those that name no
panel. The rest follow under their headings, less any that mean nothing for the chosen profile.
"""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption

from nextevent import settings as groups
from nextevent.core.domain import domain_of
from nextevent.errors import SettingsError
from nextevent.settings import Group
from nextevent.settings.loading import load_settings
from nextevent.settings.options import OPTIONS, Option

Command = Callable[..., None]
Stored = Literal["none", "uses", "changes"]


def _names_in(*wanted: type[Group]) -> set[str]:
    return {name for name, option in OPTIONS.items() if option.group in wanted}


# The settings that commands offer together, by name.
RANKING = _names_in(groups.ModelSettings)
ITEMS = _names_in(groups.ItemSettings)
MODELS = RANKING | ITEMS | _names_in(groups.EvaluationSettings)
EVENTS = _names_in(groups.SubjectSettings, groups.RecordSettings)
LIMITS = _names_in(groups.Limits)
FILES = _names_in(groups.FileSettings)
OUTPUTS = _names_in(groups.OutputSettings)
REGISTRY = _names_in(groups.RegistrySettings)
KAFKA = _names_in(groups.KafkaSettings, groups.SecuritySettings)
SERVER = _names_in(groups.ServerSettings, groups.LogSettings) | {"max_unzipped_mb"}
WORKER = _names_in(groups.WorkerSettings)
PIPELINE = ("broker", "prefix")
"""Those that say which pipeline is meant."""

FILES_HELP = "JSON, CSV, xlsx or Parquet; gzip, zip and folders too. - is stdin."
Files = Annotated[list[Path], typer.Argument(help=FILES_HELP)]
File = Annotated[Path, typer.Argument(help=FILES_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def more(description: str, *names: str, **details: Any) -> Any:
    """A command's own flag that few runs need."""
    return typer.Option(*names, help=description, rich_help_panel="More options", **details)


Backfill = Annotated[bool, more("Learn, but list and score nothing.", "--backfill")]
_CONFIG = more("A TOML file of settings. Flags win, then NEXTEVENT_*.", envvar="NEXTEVENT_CONFIG")
_UNSET = more("Use this setting's default, in place of its stored value.", metavar="NAME")
_YES = more("Go ahead with a change that deletes history.", "--yes")


def with_settings(
    offered: Collection[str], first: Collection[str] = (), stored: Stored = "none"
) -> Callable[[Command], Command]:
    """Replace the command's first parameter, `settings`, with their flags and `--config`.

    Its help leads with the settings in `first`. Where `model` is one, so are the domain's main
    settings. `stored` says what the command does with the settings that a state has stored.
    """
    options = [option for option in OPTIONS.values() if option.name in offered]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(
            config: Path | None,
            unset: list[str] | None = None,
            confirms: bool | None = None,
            **arguments: Any,
        ) -> None:
            flags = {option.name: arguments.pop(option.name) for option in options}
            settings = load_settings(
                {name: value for name, value in flags.items() if value is not None},
                config=config,
                environment=True,
                unset=[name for names in unset or () for name in names.split(",")],
                is_confirmed=bool(confirms),
                is_whole=stored == "none",
            )
            command(settings, **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        own.append(_parameter("config", Path, _CONFIG))
        if stored != "none":
            own.append(_parameter("unset", list[str], _UNSET))
        if stored == "changes":
            own.append(_parameter("confirms", bool, _YES))
        parameters = [*own, *(_flag(option, option.name in first) for option in options)]
        # Typer reads the flags from the signature.
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_flags

    return decorate


def _parameter(name: str, value_type: Any, flag: Any) -> inspect.Parameter:
    annotation = Annotated[value_type | None, flag]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _flag(option: Option, leads: bool) -> inspect.Parameter:
    """Values stay text here, so that flags, variables and TOML are checked in one place."""
    is_switch = isinstance(option.default, bool)
    default = "" if option.default in (None, ()) or is_switch else f" Default: {option.default}."
    flag = typer.Option(
        option.flag,
        help=option.description + option.choices + default,
        metavar=None if is_switch else "VALUE",
        show_default=False,
        rich_help_panel=None if leads else option.group.heading,
    )
    value_type = bool if is_switch else list[str] if option.repeats else str
    return _parameter(option.name, value_type, flag)


class DomainCommand(TyperCommand):
    """A command whose help suits the domain that its flags, variables or config file choose."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        flags = {each.name: each for each in self.params if isinstance(each, TyperOption)}
        if "--help" in args and "profile" in flags:
            # Help is printed before any other flag is read, so they are read once more for it.
            given, *_ = self.make_parser(ctx).parse_args(list(args))
            config = given.get("config") or flags["config"].resolve_envvar_value(ctx)
            path = Path(config) if config else None
            chosen = {name: given[name] for name in EVENTS & given.keys()}
            # A wrong setting is no reason to withhold the help.
            with suppress(SettingsError):
                settings = load_settings(chosen, config=path, environment=True, is_whole=False)
                domain = domain_of(settings.subjects)
                runs_models = "model" in flags and not flags["model"].rich_help_panel
                for name, flag in flags.items():
                    flag.hidden = name in domain.unusable
                    if runs_models and name in domain.guide.main_settings:
                        flag.rich_help_panel = None
        return super().parse_args(ctx, args)
