"""From a model's name to its class: one of the domain's, or one of the user's own."""

from typing import Any, cast

from nextevent.core.domain import domain_of
from nextevent.core.models.model import Model
from nextevent.errors import SettingsError
from nextevent.settings import Settings
from nextevent.settings.registry import is_own


class ModelClasses:
    """Each own model is loaded once, and all the shards of the process share that object."""

    def __init__(self, settings: Settings, is_serving: bool) -> None:
        self._domain = domain_of(settings.subjects)
        self._allowed = settings.intent.own_models
        self._is_serving = is_serving
        self._own: dict[str, type[Model[Any]]] = {}

    def knows(self, name: str) -> bool:
        return not is_own(name) or name in self._allowed

    def named(self, name: str) -> type[Model[Any]]:
        """Raises SettingsError if there is none, or it cannot be loaded."""
        found: Any = self._domain.model_class(name)
        if not is_own(name):
            return cast(type[Model[Any]], found)
        if name not in self._allowed:
            raise SettingsError(
                f"The stored settings name the model {name}, but code is loaded only when it is "
                "given. Give its flag again, or go without it: --unset model, shadow or arm."
            )
        if name not in self._own:
            self._own[name] = found.around(name, self._allowed[name], self._is_serving)
        return self._own[name]
