"""HL7 v2 over MLLP, from python-hl7's client and from a bare socket, with its parser for ACKs."""

import json
import signal
import socket

import hl7
import pytest
from hl7.client import MLLPClient

from deploy.kafka.broker import free_port
from nextevent.errors import SettingsError
from nextevent.runtime.embedded.standalone import Standalone
from nextevent.runtime.service import UnavailableError
from tests.support.commands import eventually
from tests.support.server import Client, serve_in_process


def message(number, patient="ann", kind="ADT^A08", tail="P|2.5", more=""):
    header = f"MSH|^~\\&|EHR|WARD|NE|LAB|20260101120000||{kind}|id{number}|{tail}"
    return f"{header}\rPID|1||{patient}\r{more}DG1|1||c{number}||202601{number:02}\r".encode()


def framed(*messages):
    return b"".join(b"\x0b" + each + b"\x1c\r" for each in messages)


MERGE = message(9, "bob", "ADT^A40", more="MRG|ann\r")


class Sender:
    def __init__(self, port, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", port), 60, (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def reply(self):
        """MSA-1 and MSA-2, or None once the connection is closed."""
        frame = b""
        while not frame.endswith(b"\x1c\r"):
            try:
                frame += (byte := self.socket.recv(1))
            except ConnectionResetError:
                byte = b""
            if not byte:
                return None
        assert frame.startswith(b"\x0b")
        self.last = hl7.parse(frame[1:-2].decode())
        return tuple(str(self.last.segment("MSA")[number]) for number in (1, 2))

    def ask(self, *messages):
        self.socket.sendall(framed(*messages))
        return self.reply()


def codes_of(client, patient):
    _, found = client.call("GET", f"/v1/subjects/{patient}")
    return [each["item"] for each in found.get("timeline", ())]


def listening(calls, *arguments, **flags):
    port = free_port()
    flags |= {"profile": "clinical", "mllp_port": port}
    return serve_in_process(lambda client: calls(client, port), *arguments, **flags)


def test_frames_are_found_however_the_packets_fall():
    def calls(client, port):
        sender = Sender(port)
        sender.socket.sendall(framed(message(1), message(2)) + b"\n" + framed(message(3))[:20])
        assert [sender.reply(), sender.reply()] == [("AA", "id1"), ("AA", "id2")]
        for byte in framed(message(3))[20:]:
            sender.socket.sendall(bytes([byte]))
        assert sender.reply() == ("AA", "id3")
        header = [str(sender.last.segment("MSH")[n]) for n in (3, 4, 5, 6, 9, 11, 12)]
        assert header == ["NE", "LAB", "EHR", "WARD", "ACK^A08^ACK", "P", "2.5"]
        batch = b"BHS|^~\\&|EHR\r" + message(4) + message(1) + b"BTS|2\r"
        assert [sender.ask(batch), sender.reply()] == [("AA", "id4"), ("AA", "id1")]
        other_delimiters = message(5).replace(b"|", b"!").replace(b"^", b"*")
        assert sender.ask(other_delimiters) == ("AA", "id5")
        assert codes_of(client, "ann") == ["c1", "c2", "c3", "c4", "c5"]

    listening(calls)


def test_each_fault_has_its_code_and_the_connection_goes_on():
    def calls(client, port):
        sender = Sender(port)
        assert sender.ask(message(1, more="PR1|1||x||soon\r")) == ("AE", "id1")
        assert "PR1-5" in str(sender.last.segment("MSA")[3])
        assert sender.ask(message(2, patient="")) == ("AE", "id2")
        assert sender.ask(message(3, tail="T|2.5")) == ("AR", "id3")
        assert sender.ask(message(4) + b"NTE|" + b"x" * 50_000) == ("AR", "id4")
        assert sender.ask(b'{"type": "subject-erased", "subject": "ann"}') == ("AR", "")
        assert sender.ask(b"") == ("AR", "")
        assert sender.ask(message(5, kind="SIU^S12")) == ("AA", "id5")
        assert sender.ask(message(6, kind="ACK"), message(7)) == ("AA", "id7")
        assert codes_of(client, "ann") == ["c1", "c7"]
        assert client.ok("GET", "/v1/accuracy")["rejected"] == 5

    listening(calls, max_event_bytes=2000)


def test_enhanced_mode_gets_what_it_asks_for():
    # By MSH-15 and MSH-16: the reply to a sound message, and to a faulty one.
    expected = {
        "AL|NE": ["CA", "CE"],
        "AL|AL": ["CA", "CE"],
        "NE|AL": ["AA", "AE"],
        "ER|NE": [None, "CE"],
        "SU|NE": ["CA", None],
        "SU|ER": ["CA", "AE"],
        "NE|NE": [None, None],
    }

    def calls(_, port):
        sender = Sender(port)
        for modes, codes in expected.items():
            for patient, code in zip(("ann", ""), codes, strict=True):
                first = sender.ask(message(1, patient, tail=f"P|2.5|||{modes}"), message(2))
                replies = [first, sender.reply()] if code else [first]
                assert replies == [(code, "id1")] * bool(code) + [("AA", "id2")], modes

    listening(calls)


def test_what_could_not_be_stored_gets_no_reply_and_can_be_sent_again():
    class FailsOnce(Standalone):
        has_failed = False

        async def submit(self, batch):
            if not self.has_failed:
                self.has_failed = True
                raise UnavailableError
            return await super().submit(batch)

    def calls(client, port):
        assert Sender(port).ask(message(1), message(2)) is None
        assert codes_of(client, "ann") == []
        assert Sender(port).ask(message(1)) == ("AA", "id1")

    listening(calls, FailsOnce)


def test_stalls_strangers_and_idle_connections_keep_nobody_out():
    def calls(client, port):
        browser, stalled, quiet = Sender(port), Sender(port), Sender(port)
        browser.socket.sendall(b"POST / HTTP/1.1\r\n\r\n" + framed(message(1)))
        stalled.socket.sendall(framed(message(2))[:-2])
        assert (browser.reply(), stalled.reply()) == (None, None)
        assert quiet.ask(message(3)) == ("AA", "id3")
        later = [Sender(port) for _ in range(4)]
        assert (later[-1].ask(message(4)), quiet.reply()) == (("AA", "id4"), None)
        assert codes_of(client, "ann") == ["c3", "c4"]

    listening(calls, client_timeout="1s", max_connections=4)


@pytest.mark.parametrize("is_named", [False, True])
def test_where_tokens_are_set_only_a_named_sender_merges(tmp_path, is_named):
    (tmp_path / "tokens").write_text("office admin a\n")
    audit = tmp_path / "audit"

    def calls(client, port):
        sender = Sender(port)
        assert sender.ask(message(1)) == ("AA", "id1")
        assert sender.ask(MERGE) == ("AA" if is_named else "AE", "id9")
        assert codes_of(Client(client.port, "a"), "bob") == ["c1"] * is_named + ["c9"]

    files = {"tokens_file": str(tmp_path / "tokens"), "audit_file": str(audit)}
    listening(calls, mllp_allow=["127.0.0.1"] * is_named, **files)
    line = json.loads(audit.read_text().splitlines()[0])
    told = [line[name] for name in ("route", "address", "action", "subject", "into", "outcome")]
    assert told == [
        "MLLP",
        "127.0.0.1",
        "merge",
        "ann",
        "bob",
        "allowed" if is_named else "forbidden",
    ]


def test_a_sender_that_is_not_named_is_turned_away():
    def calls(client, port):
        assert Sender(port).ask(message(1)) is None
        assert codes_of(client, "ann") == []

    listening(calls, mllp_allow=["127.0.0.8/30"])


def test_settings_that_cannot_work_stop_the_start(nextevent):
    for allowed, cure in (("10.0.0.0/8", "Set --host"), ("engine", "Give an address")):
        with pytest.raises(SettingsError, match=cure):
            listening(None, mllp_allow=[allowed])
    with pytest.raises(SettingsError, match="--profile clinical"):
        serve_in_process(None, mllp_port=0)
    assert "--state" in nextevent.refusal("serve", "--profile", "clinical", "--mllp-port", "0")


@pytest.mark.parametrize("runtime", ["servers", "cluster"])
def test_what_was_acknowledged_survives_a_kill(request, runtime):
    running = request.getfixturevalue(runtime)
    port = free_port()
    flags = "--profile", "clinical", "--mllp-port", port
    if runtime == "cluster":
        flags = "a", *flags, "--session-timeout", "6s"

    first = running.start(*flags)
    eventually(first.is_ready)
    with MLLPClient("127.0.0.1", port) as sender:
        for number in range(1, 21):
            assert f"MSA|AA|id{number}\r".encode() in sender.send_message(message(number))
        first.stop(signal.SIGKILL)

    second = running.start(*flags)
    eventually(second.is_ready)
    expected = [f"c{number}" for number in range(1, 21)]
    eventually(lambda: codes_of(Client(second.port), "ann") == expected)
    idle, stalled = Sender(port), Sender(port)
    stalled.socket.sendall(b"\x0bMSH")
    assert idle.ask(message(21)) == ("AA", "id21")
    assert second.stop() == 0
    assert (idle.reply(), stalled.reply()) == (None, None)
    assert '"level":"error"' not in second.log.read_text()
