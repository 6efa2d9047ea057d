"""A real broker with a managed provider's rules, an issuer of tokens, and a slow network."""

import asyncio
import base64
import json
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote_plus

from deploy.kafka.broker import Broker, free_port, jars

SECRET = "correct horse+battery"
SESSION_SECONDS = 2


def managed_broker(folder):
    """Beside its plain port, `oauth` wants tokens, and `far` sends clients on to `proxy_port`."""
    # The compiler's module is in a Java runtime that has no javac.
    javac = ["java", "-XX:TieredStopAtLevel=1", "-m", "jdk.compiler/com.sun.tools.javac.Main"]
    path = ":".join(map(str, jars().glob("kafka-clients-*.jar")))
    source = Path(__file__).with_name("Provider.java")
    subprocess.run([*javac, "-cp", path, "-d", folder / "plugins", source], check=True)
    plain, oauth, far, proxy = (free_port() for _ in range(4))
    advertised = {"PLAINTEXT": plain, "OAUTH": oauth, "FAR": proxy}
    listener = "listener.name.oauth"
    properties = {
        "create.topic.policy.class.name": "Provider$Limits",
        "advertised.listeners": ",".join(f"{n}://127.0.0.1:{p}" for n, p in advertised.items()),
        "listener.security.protocol.map": (
            "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT,OAUTH:SASL_PLAINTEXT"
        ),
        f"{listener}.sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{listener}.oauthbearer.connections.max.reauth.ms": SESSION_SECONDS * 1000,
        f"{listener}.oauthbearer.sasl.server.callback.handler.class": "Provider$Tokens",
        f"{listener}.oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        ),
    }
    listeners = {"OAUTH": oauth, "FAR": far}
    broker = Broker(folder / "broker", plain, properties, listeners, plugins=folder / "plugins")
    broker.oauth, broker.far_port, broker.proxy_port = f"127.0.0.1:{oauth}", far, proxy
    return broker


def unsigned_token(seconds, scope="kafka"):
    now = time.time()
    claims = {"sub": "shop", "iat": now - 60, "exp": now + seconds, "scope": scope}
    parts = (json.dumps(each).encode() for each in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class Issuer(ThreadingHTTPServer):
    """A token endpoint for the client credentials grant. `/moved` redirects to it."""

    def __init__(self, seconds):
        super().__init__(("127.0.0.1", 0), _Grants)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.seconds = seconds
        self.issued = []
        self.refused = 0
        self.is_down = False
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Grants(BaseHTTPRequestHandler):
    def do_POST(self):
        issuer = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        secret = unquote_plus(login.partition(":")[2])
        if self.path == "/moved":
            self._answer(302, {})
        elif self.path != "/token":
            self._answer(200, "<html>")
        elif issuer.is_down:
            issuer.refused += 1
            self._answer(503, {})
        elif secret != SECRET or form["grant_type"] != ["client_credentials"]:
            self._answer(401, {"error": "invalid_client", "error_description": f"Not {secret}"})
        else:
            token = unsigned_token(issuer.seconds, form.get("scope", ["none"])[0].split())
            issuer.issued.append(token)
            self._answer(200, {"access_token": token, "expires_in": str(issuer.seconds)})

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Location", self.server.url)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def slow_network(port, to_port, round_trip):
    """A proxy on loopback that holds back each answer, without limiting how many are under way."""
    loop = asyncio.new_event_loop()

    async def copy(reader, writer, delay):
        with suppress(OSError):
            while data := await reader.read(2**16):
                loop.call_later(delay, writer.write, data)
        loop.call_later(delay, writer.close)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", to_port)
        await asyncio.gather(copy(reader, far_writer, 0), copy(far_reader, writer, round_trip))

    async def close():
        server.close()
        await asyncio.sleep(2 * round_trip)

    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", port))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
