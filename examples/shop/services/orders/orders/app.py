import os
from typing import Any

from flask import Flask, request

from orders import events, payments
from orders.book import Order, OrderBook
from orders.identity import Unauthorized, User, current_user

app = Flask(__name__)
book = OrderBook(payments.charge, events.announce)


def caller() -> User:
    return current_user(request.headers.get("Authorization", ""), os.environ["JWT_SECRET"])


@app.errorhandler(Unauthorized)
def unauthorized(error: Unauthorized) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, 401


@app.errorhandler(ValueError)
def bad_request(error: ValueError) -> tuple[dict[str, str], int]:
    return {"error": str(error)}, 400


@app.get("/orders")
def list_orders() -> dict[str, Any]:
    return {"orders": book.of(caller())}


@app.post("/orders")
def place_order() -> tuple[Order, int]:
    return book.place(caller(), request.json.get("items", [])), 201
