import json
import os
import smtplib
from typing import Any

import pika

from notifications.receipt import receipt


def on_order_placed(channel: Any, delivery: Any, _properties: Any, body: bytes) -> None:
    with smtplib.SMTP(os.environ["SMTP_HOST"], 1025) as smtp:
        smtp.send_message(receipt(json.loads(body)))
    channel.basic_ack(delivery.delivery_tag)


def main() -> None:
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
    channel.queue_declare(queue="order.placed", durable=True)
    channel.basic_consume(queue="order.placed", on_message_callback=on_order_placed)
    channel.start_consuming()


if __name__ == "__main__":
    main()
