import json
import os

import pika

from orders.book import Order

ORDER_PLACED = "order.placed"


def announce(order: Order) -> None:
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
        channel = connection.channel()
        channel.queue_declare(queue=ORDER_PLACED, durable=True)
        channel.basic_publish(exchange="", routing_key=ORDER_PLACED, body=json.dumps(order))
