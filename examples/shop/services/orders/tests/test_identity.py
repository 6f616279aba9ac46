import base64
import hashlib
import hmac
import json
import unittest

from orders.identity import Unauthorized, User, current_user

# What auth 2.0 puts in a token.
CLAIMS = {"iss": "shop-auth", "sub": "u-1", "email": "demo@example.com", "iat": 1000, "exp": 1900}


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def bearer(secret):
    signed = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "HS256"}, CLAIMS))
    signature = hmac.new(secret.encode(), signed.encode(), hashlib.sha256).digest()
    return f"Bearer {signed}.{encode(signature)}"


class IdentityTest(unittest.TestCase):
    def test_a_token_names_its_user(self):
        user = current_user(bearer("test"), "test", now=lambda: 1500)
        self.assertEqual(user, User("u-1", "demo@example.com"))

    def test_a_forged_token_is_refused(self):
        with self.assertRaisesRegex(Unauthorized, "signature"):
            current_user(bearer("other"), "test", now=lambda: 1500)

    def test_an_expired_token_is_refused(self):
        with self.assertRaisesRegex(Unauthorized, "expired"):
            current_user(bearer("test"), "test", now=lambda: 2000)
