from email.message import EmailMessage
from typing import Any


def receipt(order: dict[str, Any]) -> EmailMessage:
    message = EmailMessage()
    message["From"] = "shop@example.com"
    message["To"] = order["email"]
    message["Subject"] = f"Your receipt for order {order['id']}"
    euros, cents = divmod(order["total_cents"], 100)
    message.set_content(f"Thank you for buying: {', '.join(order['items'])}.\nTotal: {euros}.{cents:02} EUR")
    return message
