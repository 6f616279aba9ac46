import unittest

from orders.book import OrderBook
from orders.identity import User

BUYER = User("u-1", "demo@example.com")


class OrderBookTest(unittest.TestCase):
    def setUp(self):
        self.announced = []
        self.book = OrderBook(lambda _, cents: f"ch-{cents}", self.announced.append)

    def test_an_order_is_charged_and_announced(self):
        order = self.book.place(BUYER, ["mug", "tote"])
        self.assertEqual(order["charge_id"], "ch-2700")
        self.assertEqual(self.announced, [order])

    def test_customers_see_only_their_own_orders(self):
        self.book.place(BUYER, ["mug"])
        self.assertEqual(self.book.of(User("u-2", "other@example.com")), [])
