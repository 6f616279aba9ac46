"""The order book."""

import uuid
from collections.abc import Callable
from typing import Any

from orders.identity import User

Order = dict[str, Any]

PRICES_IN_CENTS = {"mug": 1200, "poster": 1800, "tote": 1500}


class OrderBook:
    def __init__(self, charge: Callable[[str, int], str], announce: Callable[[Order], None]) -> None:
        self._charge = charge
        self._announce = announce
        self._orders: list[Order] = []

    def place(self, user: User, items: list[str]) -> Order:
        if not items or any(item not in PRICES_IN_CENTS for item in items):
            raise ValueError("an order needs items from the catalogue")
        order: Order = {
            "id": uuid.uuid4().hex[:8],
            "customer": user.id,
            "email": user.email,
            "items": items,
            "total_cents": sum(PRICES_IN_CENTS[item] for item in items),
        }
        order["charge_id"] = self._charge(order["id"], order["total_cents"])
        self._orders.append(order)
        self._announce(order)
        return order

    def of(self, user: User) -> list[Order]:
        return [order for order in self._orders if order["customer"] == user.id]
