import unittest

from notifications.receipt import receipt


class ReceiptTest(unittest.TestCase):
    def test_a_receipt_gives_the_total(self):
        order = {"id": "a1", "email": "demo@example.com", "items": ["mug"], "total_cents": 1205}
        message = receipt(order)
        self.assertEqual(message["To"], "demo@example.com")
        self.assertIn("Total: 12.05 EUR", message.get_content())
