from email.message import EmailMessage


def receipt(order):
    message = EmailMessage()
    message["From"] = "shop@example.com"
    message["To"] = order["email"]
    message["Subject"] = f"Your receipt for order {order['id']}"
    euros, cents = divmod(order["total_cents"], 100)
    message.set_content(f"Thank you for buying: {', '.join(order['items'])}.\nTotal: {euros}.{cents:02} EUR")
    return message
