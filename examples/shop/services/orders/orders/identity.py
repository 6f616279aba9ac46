"""Who is calling. The gateway passes on the token that auth issued, and we check it again."""

import base64
import hashlib
import hmac
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Unauthorized(Exception):
    """Answered with a 401."""


@dataclass(frozen=True)
class User:
    id: str
    email: str


def current_user(authorization: str, secret: str, now: Callable[[], float] = time.time) -> User:
    claims = decode_jwt(authorization.removeprefix("Bearer "), secret, now())
    user_id = claims.get("user_id")
    if not user_id:
        raise Unauthorized("the token names no user")
    return User(user_id, claims["email"])


def decode_jwt(token: str, secret: str, now: float) -> dict[str, Any]:
    signed, _, signature = token.rpartition(".")
    digest = hmac.new(secret.encode(), signed.encode(), hashlib.sha256).digest()
    if not hmac.compare_digest(base64.urlsafe_b64encode(digest).rstrip(b"="), signature.encode()):
        raise Unauthorized("bad signature")
    claims: dict[str, Any] = json.loads(base64.urlsafe_b64decode(signed.partition(".")[2] + "=="))
    if claims["exp"] <= now:
        raise Unauthorized("the token has expired")
    return claims
