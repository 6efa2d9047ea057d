"""What the worker assumes of the private parts of aiokafka, and where it may."""

import ast
import asyncio
import inspect
import pkgutil
from pathlib import Path

import pytest
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.memory_records import MemoryRecords
from confluent_kafka.admin import AdminClient, NewTopic

import nextevent
from nextevent.core.subjects.placing import home_partition
from nextevent.runtime.kafka.client import internals
from nextevent.runtime.kafka.client.sending import record_batches

PACKAGE = Path(nextevent.__file__).parent
INTERNALS = Path(internals.__file__)
# A named tuple's methods are public. Their underscores only keep them apart from its fields.
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
# So is `os._exit`.
PUBLIC = {*NAMED_TUPLE, "_exit"}
BY_NAME = {"getattr", "setattr", "hasattr", "delattr"}
# Of numba's. An override is found only while its base has the name, so a renaming fails here too.
LINKING = {"_ensure_finalized", "_finalize_final_module", "_finalized", "_optimize_final_module"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in PUBLIC


def nodes(tree, *types):
    return [node for node in ast.walk(tree) if isinstance(node, types)]


def is_on_self(attribute):
    return getattr(attribute.value, "id", None) in ("self", "cls")


def defined_in(definition):
    """The names that a class gives itself: methods, class variables and attributes of self."""
    names = {node.name for node in nodes(definition, ast.FunctionDef, ast.AsyncFunctionDef)}
    for node in nodes(definition, ast.Name, ast.Attribute):
        if isinstance(node.ctx, ast.Store):
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif is_on_self(node):
                names.add(node.attr)
    return names


def foreign_imports(tree):
    """The full name of all that is imported from outside the package, by its local name."""
    imports = {}
    for node in nodes(tree, ast.Import, ast.ImportFrom):
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                imports[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            else:
                imports[alias.asname or alias.name] = alias.name
    return {local: full for local, full in imports.items() if not full.startswith("nextevent")}


def foreign_bases(definition, imports):
    for base in definition.bases:
        first, *rest = ast.unparse(base).partition("[")[0].split(".")
        if first in imports:
            yield pkgutil.resolve_name(".".join([imports[first], *rest]))


def foreign_private_names(source):
    """The private names that a module imports, touches or overrides, and that are not its own."""
    tree = ast.parse(source)
    imports = foreign_imports(tree)
    classes = nodes(tree, ast.ClassDef)
    own = {name for definition in classes for name in defined_in(definition)}
    found = {part for full in imports.values() for part in full.split(".")}
    found |= {node.attr for node in nodes(tree, ast.Attribute) if not is_on_self(node)} - own
    for call in nodes(tree, ast.Call):
        if getattr(call.func, "id", None) in BY_NAME:
            found |= {each.value for each in call.args[1:2] if isinstance(each, ast.Constant)} - own
    for definition in classes:
        defined = defined_in(definition)
        used = {node.attr for node in nodes(definition, ast.Attribute) if is_on_self(node)}
        for base in foreign_bases(definition, imports):
            found |= {name for name in defined if hasattr(base, name)}
            found |= used - defined
    return set(filter(is_private, found))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("consumer._coordinator.request_rejoin()", {"_coordinator"}),
        ("class A:\n def f(self): self._app._crash_reason = None", {"_crash_reason"}),
        ("getattr(producer, '_sender')", {"_sender"}),
        ("from aiokafka.conn import _hidden", {"_hidden"}),
        ("import queue\nclass A(queue.Queue):\n def _put(self, item): ...", {"_put"}),
        ("from queue import Queue\nclass A(Queue):\n def f(self): self._get()", {"_get"}),
        ("class A:\n def f(self, other): self._x = other._x", set()),
        ("row._replace(a=1).__class__", set()),
    ],
)
def test_the_scan_tells_foreign_private_names_from_our_own(source, expected):
    assert foreign_private_names(source) == expected


def test_no_other_module_uses_a_private_name_of_a_library():
    found = {
        path: names
        for path in PACKAGE.rglob("*.py")
        if (names := foreign_private_names(path.read_text()))
    }
    assert INTERNALS in found
    del found[INTERNALS]
    assert found == {
        PACKAGE / "kernels/cache.py": {"_rebuild", "_reduce"},
        PACKAGE / "kernels/jit.py": {"_cache"},
        PACKAGE / "kernels/linking.py": LINKING,
        # tests/io/test_serialised.py reads with it.
        PACKAGE / "io/feeds/serialised/avro.py": {"_read_py"},
    }


def test_every_private_name_still_exists_upstream():
    async def check():
        producer = AIOKafkaProducer(transactional_id="test")
        consumer = AIOKafkaConsumer()
        attributes = [
            (producer, ["_sender", "_closed"]),
            (consumer, ["_coordinator", "_client"]),
            (internals.conn.AIOKafkaConnection("127.0.0.1", 1), ["_writer"]),
        ]
        checked = set()
        try:
            for owner, names in attributes:
                assert [name for name in names if not hasattr(owner, name)] == []
                checked.update(names)
            checked.update(overrides_of(internals._PartitionRecords))
        finally:
            await consumer.stop()
            await internals.discard(producer)
        return checked

    checked = asyncio.run(check())
    assert set(filter(is_private, checked)) == foreign_private_names(INTERNALS.read_text())
    # Assigning to a name that has gone would fail silently.
    assert hasattr(internals.sender, "BACKOFF_OVERRIDE")


def test_a_member_leaves_its_group_though_it_has_lost_its_coordinator(cluster):
    group = cluster.prefix
    admin = AdminClient({"bootstrap.servers": cluster.broker.address, "log_level": 0})
    admin.create_topics([NewTopic(group, 1)])[group].result()

    async def join_and_leave():
        consumer = AIOKafkaConsumer(group, bootstrap_servers=cluster.broker.address, group_id=group)
        await consumer.start()
        assert members()
        consumer._coordinator.coordinator_dead()
        await internals.stop_and_leave(consumer, 60)

    def members():
        return admin.describe_consumer_groups([group])[group].result().members

    asyncio.run(join_and_leave())
    assert not members()


def overrides_of(ours):
    """Checks that each method of the class replaces one that takes as many arguments."""
    methods = {name: each for name, each in vars(ours).items() if inspect.isfunction(each)}
    del methods["__init__"]
    assert methods
    for name, method in methods.items():
        original = inspect.signature(getattr(ours.__base__, name))
        assert len(inspect.signature(method).parameters) == len(original.parameters), name
    return methods


@pytest.mark.parametrize("turns", range(4))
def test_a_request_on_a_connection_that_has_just_broken_is_kafkas_error(broker, turns):
    async def ask():
        internals.patch_aiokafka()
        connection = await internals.conn.create_conn("127.0.0.1", broker.port)
        connection._writer.transport.abort()
        for _ in range(turns):
            await asyncio.sleep(0)
        with pytest.raises(KafkaConnectionError):
            await connection.send(MetadataRequest([]))

    uvloop.run(ask())


def test_batches_hold_every_message_in_order_whatever_its_size():
    messages = [(b"%d" % n, b"." * size, []) for n, size in enumerate([10, 400, 400, 5000, 10, 0])]

    async def build():
        producer = AIOKafkaProducer(max_batch_size=1000)
        batches = list(record_batches(producer, messages, 0))
        await internals.discard(producer)
        return batches

    batches = asyncio.run(build())
    decoded = [list(MemoryRecords(bytes(batch._build())).next_batch()) for batch in batches]
    assert [(r.key, r.value, r.headers) for records in decoded for r in records] == messages
    assert [batch.record_count() for batch in batches] == list(map(len, decoded)) == [3, 1, 2]


def test_an_emptied_control_batch_is_no_abort_marker():
    internals.patch_aiokafka()
    records = fetcher.PartitionRecords(
        None, fetcher.MemoryRecords(b""), [], 0, None, None, False, 1
    )
    assert records._contains_abort_marker(iter(())) is False


def test_a_subjects_home_is_where_javas_partitioner_sends_it():
    # Kafka's own murmur2 gives -790332482 for "foobar" and 479470107 for "abc".
    assert home_partition("foobar", 1000) == (-790332482 & 0x7FFFFFFF) % 1000
    assert home_partition("abc", 1000) == 107
