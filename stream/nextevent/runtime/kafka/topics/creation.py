"""Creating topics on a broker that may have a policy, as managed clusters do.

A topic gets all that its plan requires, or is not created. Whatever the broker refuses is reported
in the broker's own words.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from nextevent.errors import BrokerError
from nextevent.runtime.kafka.topics.configs import Config, TopicPlan, warn

_SETTINGS_REFUSED = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)


class Answer(NamedTuple):
    """The broker's, about one topic."""

    topic: str
    error: type
    reason: str

    @property
    def refuses_settings(self) -> bool:
        return self.error in _SETTINGS_REFUSED


def answers_in(raw: list[tuple[Any, ...]]) -> list[Answer]:
    answers = []
    for topic, code, *message in raw:
        error = errors.for_code(code)
        reason = ": ".join(filter(None, [error.__name__, *message])).rstrip(".")
        answers.append(Answer(topic, error, reason))
    return answers


def check_answers(answers: list[Answer], verb: str, harmless: type) -> None:
    for topic, error, reason in answers:
        if error not in (errors.NoError, harmless):
            raise BrokerError(
                f"The broker would not {verb} {topic} ({reason}). Check this client's permissions, "
                f"--partitions and --replication, or {verb} it by hand: see docs/kafka.md."
            )


async def create_topics(
    admin: AIOKafkaAdminClient, replication: int | None, plans: Mapping[str, TopicPlan]
) -> set[str]:
    """Returns those that this call created, and not another at the same moment."""
    replicas = replication or min(3, len((await admin.describe_cluster())["brokers"]))
    in_sync = {"min.insync.replicas": (max(1, replicas - 1),)}
    plans = {t: plan._replace(preferred={**plan.preferred, **in_sync}) for t, plan in plans.items()}

    async def ask(configs: Mapping[str, Config], validate_only: bool = False) -> list[Answer]:
        new = [
            NewTopic(topic, plans[topic].partitions, replicas, topic_configs=config)
            for topic, config in sorted(configs.items())
        ]
        return answers_in(
            (await admin.create_topics(new, validate_only=validate_only)).topic_errors
        )

    answers = await ask({topic: plan.best for topic, plan in plans.items()})
    if refused := {each.topic: plans[each.topic] for each in answers if each.refuses_settings}:
        allowed = await _allowed_configs(refused, partial(ask, validate_only=True))
        answers = [each for each in answers if each.topic not in refused] + await ask(allowed)
    created = {each.topic for each in answers if each.error is errors.NoError}
    try:
        check_answers(answers, "create", errors.TopicAlreadyExistsError)
    except BrokerError as error:
        if not created:
            raise
        # They are not deleted here, since another worker may have got the rest and begun.
        raise BrokerError(
            f"{error} Running this again creates only what is missing. To use fewer partitions, "
            f"first delete the topics that were just created: {', '.join(sorted(created))}."
        ) from None
    return created


async def _allowed_configs(
    plans: Mapping[str, TopicPlan],
    validate: Callable[[Mapping[str, Config]], Awaitable[list[Answer]]],
) -> Mapping[str, Config]:
    """What is required, and as much of what is preferred as the broker's policy allows.

    No broker publishes its policy, so each setting is offered in a request that creates nothing.
    """
    configs: dict[str, Config] = {topic: plan.required for topic, plan in plans.items()}
    if any(answer.refuses_settings for answer in await validate(configs)):
        return configs
    for name in sorted({name for plan in plans.values() for name in plan.preferred}):
        untried = {topic: plan.preferred.get(name, ()) for topic, plan in plans.items()}
        reason = None
        while offers := {t: {**configs[t], name: str(v[0])} for t, v in untried.items() if v}:
            for answer in await validate(offers):
                if answer.refuses_settings:
                    reason = reason or answer.reason
                    untried[answer.topic] = untried[answer.topic][1:]
                else:
                    configs[answer.topic] = offers[answer.topic]
                    untried[answer.topic] = ()
        if reason:
            taken = min({each[name] for each in configs.values() if name in each}, default=None)
            warn(f"The broker refused our {name} ({reason}). New topics get {taken or 'its own'}.")
    return configs
