"""The JWTs of CDS Hooks, at a server whose tokens file names one issuer and nothing else."""

import base64
import json
import os
import socket
import time

import pytest
from joserfc.jwk import ECKey, OctKey, RSAKey

from nextevent.errors import SettingsError
from nextevent.settings import ServerSettings
from nextevent.web.guard import Guard
from tests.support import ehr
from tests.support.server import Client, serve_in_process

PATH = "/cds-services"


@pytest.fixture
def tokens_file(tmp_path):
    ehr.publish(tmp_path / "keys.json")
    (tmp_path / "tokens").write_text(f"{ehr.ISSUER} jwt keys.json {ehr.BASE_URL}/\n")
    return str(tmp_path / "tokens")


def status_of(client, token, path=PATH, method="GET"):
    return Client(client.port, token).call(method, path)[0]


def unsigned(token):
    header = base64.urlsafe_b64encode(b'{"alg": "none", "kid": "first"}').decode().rstrip("=")
    return f"{header}.{token.split('.')[1]}."


def test_only_a_sound_token_of_a_trusted_issuer_gets_in(tokens_file):
    stranger = ECKey.generate_key("P-384", {"kid": "first"})
    public_as_secret = OctKey.import_key(ehr.KEY.as_der(private=False)[-48:], {"kid": "first"})

    def calls(client):
        now = int(time.time())
        with socket.create_server(("127.0.0.1", 0)) as ours:
            own_keys = {"jku": f"http://127.0.0.1:{ours.getsockname()[1]}/keys"}
            bad = {
                "none at all": None,
                "not a JWT": "a.b.c",
                "another key": ehr.token(PATH, stranger),
                "its own keys": ehr.token(PATH, stranger, own_keys),
                "its own key": ehr.token(PATH, stranger, {"jwk": stranger.as_dict(private=False)}),
                "an unknown kid": ehr.token(PATH, header={"kid": "other"}),
                "symmetric": ehr.token(PATH, public_as_secret, {"alg": "HS256"}),
                "unsigned": unsigned(ehr.token(PATH)),
                "another issuer": ehr.token(PATH, iss="https://other.example"),
                "a list of issuers": ehr.token(PATH, iss=[ehr.ISSUER]),
                "another service": ehr.token(PATH, aud="https://other.example/cds-services"),
                "another route": ehr.token(f"{PATH}/next-events"),
                "expired": ehr.token(PATH, exp=now - 120),
                "from the future": ehr.token(PATH, iat=now + 200),
                "for a year": ehr.token(PATH, exp=now + 365 * 86_400),
                **{name: ehr.token(PATH, **{name: None}) for name in ("aud", "exp", "iat", "jti")},
            }
            assert {name: status_of(client, bad[name]) for name in bad} == dict.fromkeys(bad, 401)
            ours.setblocking(False)
            with pytest.raises(BlockingIOError):
                ours.accept()
        good = ehr.token(PATH, aud=["https://other.example", ehr.BASE_URL + PATH], iat=now + 20)
        assert [status_of(client, good) for _ in range(2)] == [200, 401]
        for method, path in (("GET", "/fhir/RiskAssessment"), ("POST", "/v1/events")):
            assert status_of(client, ehr.token(path), path, method) == 401

    serve_in_process(calls, profile="clinical", tokens_file=tokens_file)


def test_keys_are_replaced_without_a_restart(tokens_file, tmp_path):
    new = RSAKey.generate_key(2048, {"kid": "second"})

    def calls(client):
        assert status_of(client, ehr.token(PATH)) == 200
        ehr.publish(tmp_path / "keys.json", new)
        os.utime(tmp_path / "keys.json", (1, 1))
        assert status_of(client, ehr.token(PATH)) == 401
        assert status_of(client, ehr.token(PATH, new, {"alg": "RS384"})) == 200
        (tmp_path / "keys.json").write_text("<html>")
        assert status_of(client, ehr.token(PATH, new, {"alg": "RS384"})) == 401

    serve_in_process(calls, profile="clinical", tokens_file=tokens_file)


@pytest.mark.parametrize(
    "keys", [[], [ehr.KEY.as_dict(private=True)], [{"kty": "oct", "kid": "a", "k": "YQ"}], ["x"]]
)
def test_a_file_without_public_keys_stops_the_start(tokens_file, tmp_path, keys):
    (tmp_path / "keys.json").write_text(json.dumps({"keys": keys}))
    with pytest.raises(SettingsError, match=r"keys\.json: .* public keys"):
        Guard(ServerSettings(tokens_file=tokens_file))
