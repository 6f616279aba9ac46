"""The order book."""

import uuid

PRICES_IN_CENTS = {"mug": 1200, "poster": 1800, "tote": 1500}


class OrderBook:
    def __init__(self, charge, announce):
        self._charge = charge
        self._announce = announce
        self._orders = []

    def place(self, user, items):
        if not items or any(item not in PRICES_IN_CENTS for item in items):
            raise ValueError("an order needs items from the catalogue")
        order = {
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

    def of(self, user):
        return [order for order in self._orders if order["customer"] == user.id]
