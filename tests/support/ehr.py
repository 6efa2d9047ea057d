"""An EHR that signs its calls. It uses joserfc, and the server another library."""

import json
import time
import uuid

from joserfc import jwt
from joserfc.jwk import ECKey

ISSUER = "https://ehr.example"
BASE_URL = "https://cds.example/nextevent"
KEY = ECKey.generate_key("P-384", {"kid": "first"})


def publish(path, *keys):
    path.write_text(json.dumps({"keys": [key.as_dict(private=False) for key in keys or [KEY]]}))


def token(path, key=KEY, header=None, **claims):
    """A claim of None is left out."""
    now = int(time.time())
    usual = {"iss": ISSUER, "aud": BASE_URL + path, "iat": now, "exp": now + 300}
    given = usual | {"jti": uuid.uuid4().hex} | claims
    header = {"alg": "ES384", "kid": key.kid} | (header or {})
    kept = {name: value for name, value in given.items() if value is not None}
    return jwt.encode(header, kept, key, algorithms=[header["alg"]])
