"""Creating and deleting topics, on a broker that may have a policy, as managed clusters do.

A topic gets all that its plan requires, or is not created. Whatever the broker refuses is told in
the broker's own words.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import NewTopic

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.client.admin import Admin, Config
from nextevent.runtime.kafka.topics.configs import TopicPlan, warn

_SETTINGS_REFUSED = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)


class _Refusal(NamedTuple):
    error: type
    reason: str


_Refusals = dict[str, _Refusal]
"""By topic. One that the broker had nothing against is left out."""


async def create_topics(
    admin: Admin, replication: int | None, plans: Mapping[str, TopicPlan]
) -> set[str]:
    """Waits until they exist. Returns those that this call created, and not another meanwhile."""
    replicas = replication or min(3, len((await admin.describe_cluster())["brokers"]))
    in_sync = {"min.insync.replicas": (max(1, replicas - 1),)}
    plans = {t: plan._replace(preferred={**plan.preferred, **in_sync}) for t, plan in plans.items()}

    async def ask(configs: Mapping[str, Config], validate_only: bool = False) -> _Refusals:
        new = [
            NewTopic(topic, plans[topic].partitions, replicas, topic_configs=config)
            for topic, config in sorted(configs.items())
        ]
        response = await admin.create_topics(new, validate_only=validate_only)
        return _refusals_in(response.topic_errors)

    refusals = await ask({topic: plan.best for topic, plan in plans.items()})
    if unfit := {topic: plans[topic] for topic in _for_their_settings(refusals)}:
        allowed = await _allowed_configs(unfit, partial(ask, validate_only=True))
        refusals = {t: each for t, each in refusals.items() if t not in unfit} | await ask(allowed)
    created = plans.keys() - refusals.keys()
    # They are not deleted here, since another worker may have got the rest and begun.
    left_behind = (
        " Running this again creates only what is missing. To use fewer partitions, "
        f"first delete the topics that were just created: {', '.join(sorted(created))}."
    )
    _check(refusals, "create", errors.TopicAlreadyExistsError, left_behind if created else "")
    await admin.until_shown(plans, present=True)
    return created


async def delete_topics(admin: Admin, topics: Collection[str]) -> None:
    """Waits until they are gone."""
    if topics:
        response = await admin.delete_topics(sorted(topics))
        refusals = _refusals_in(response.topic_error_codes)
        _check(refusals, "delete", errors.UnknownTopicOrPartitionError)
        await admin.until_shown(topics, present=False)


async def _allowed_configs(
    plans: Mapping[str, TopicPlan], validate: Callable[[Mapping[str, Config]], Awaitable[_Refusals]]
) -> Mapping[str, Config]:
    """What is required, and as much of what is preferred as the broker's policy allows.

    No broker publishes its policy, so each setting is offered in a request that creates nothing.
    """
    configs: dict[str, Config] = {topic: plan.required for topic, plan in plans.items()}
    if _for_their_settings(await validate(configs)):
        return configs
    for name in sorted({name for plan in plans.values() for name in plan.preferred}):
        untried = {topic: plan.preferred.get(name, ()) for topic, plan in plans.items()}
        reasons: list[str] = []
        while offers := {t: {**configs[t], name: str(v[0])} for t, v in untried.items() if v}:
            refused = _for_their_settings(await validate(offers))
            reasons += refused.values()
            configs |= {topic: offer for topic, offer in offers.items() if topic not in refused}
            untried = {topic: untried[topic][1:] for topic in refused}
        if reasons:
            taken = min(
                {each[name] for each in configs.values() if name in each}, default="its own"
            )
            warn(f"The broker refused our {name} ({reasons[0]}). New topics get {taken}.")
    return configs


def _refusals_in(answers: list[tuple[Any, ...]]) -> _Refusals:
    """An answer is a topic, an error's code and, from most brokers, a message."""
    return {
        topic: _Refusal(error, ": ".join(filter(None, [error.__name__, *message])).rstrip("."))
        for topic, code, *message in answers
        if (error := errors.for_code(code)) is not errors.NoError
    }


def _for_their_settings(refusals: _Refusals) -> dict[str, str]:
    """The reasons of those that other settings might cure."""
    return {t: reason for t, (error, reason) in refusals.items() if error in _SETTINGS_REFUSED}


def _check(refusals: _Refusals, verb: str, harmless: type, advice: str = "") -> None:
    for topic, (error, reason) in refusals.items():
        if error is not harmless:
            raise BrokerError(
                f"The broker would not {verb} {topic} ({reason}). Check this client's permissions, "
                f"--partitions and --replication, or {verb} it by hand: see docs/kafka.md.{advice}"
            )
