import os

import requests

PAYMENTS_URL = os.environ.get("PAYMENTS_URL", "http://payments:6000")


def charge(order_id: str, amount_cents: int) -> str:
    body = {"order_id": order_id, "amount_cents": amount_cents}
    response = requests.post(f"{PAYMENTS_URL}/charges", json=body, timeout=5)
    response.raise_for_status()
    return str(response.json()["id"])
