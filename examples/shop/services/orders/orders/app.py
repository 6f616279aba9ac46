import os

from flask import Flask, request

from orders import events, payments
from orders.book import OrderBook
from orders.identity import Unauthorized, current_user

app = Flask(__name__)
book = OrderBook(payments.charge, events.announce)


def caller():
    return current_user(request.headers.get("Authorization", ""), os.environ["JWT_SECRET"])


@app.errorhandler(Unauthorized)
def unauthorized(error):
    return {"error": str(error)}, 401


@app.errorhandler(ValueError)
def bad_request(error):
    return {"error": str(error)}, 400


@app.get("/orders")
def list_orders():
    return {"orders": book.of(caller())}


@app.post("/orders")
def place_order():
    return book.place(caller(), request.json.get("items", [])), 201
