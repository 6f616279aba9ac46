//! `map` and `impact`, through the binary.
#![allow(clippy::unwrap_used)]

mod diff;
mod gateways;
mod impact;
mod map;
mod rules;
mod systems;
mod trees;

use kapell_testkit::Scratch;

const ORDERS: &str = r#"from flask import Blueprint
orders = Blueprint("orders", __name__, url_prefix="/orders")

@orders.get("/<order_id>")
def one(order_id): ...

@orders.get("/recent")
def recent(): ...

@orders.post("")
def place():
    producer.send("order.placed", {})
    return jwt.encode({"sub": 1, "role": "buyer"}, key)

@orders.delete("/<order_id>")
def cancel(order_id): ...
"#;

const WEB: &str = r#"const ORDERS = process.env.ORDERS_URL;
export const order = (id) => fetch(`${ORDERS}/orders/${id}`);
export const recent = () => fetch(`${ORDERS}/orders/recent`);
export const place = (body) => fetch(`${ORDERS}/orders`, { method: 'POST', body });
consumer.subscribe({ topic: 'order.placed' });
const claims = jwt.verify(token, key);
show(claims.role);
"#;

const PROTO: &str = r#"syntax = "proto3";
package shop;
service Stock {
  rpc Hold(HoldRequest) returns (HoldReply);
}
message HoldRequest { Item item = 1; }
message Item {
  string sku_code = 1;
  string colour = 2;
}
message HoldReply {}
"#;

const STOCK: &str = r#"package main
func main() { pb.RegisterStockServer(server, &stock{}) }
func (s *stock) Hold(ctx context.Context, request *pb.HoldRequest) {}
"#;

const HOLDS: &str = r#"stub = stock_pb2_grpc.StockStub(channel)
item = Item(sku_code="a")
stub.Hold(HoldRequest(item=item))
"#;

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_kapell"))
}

/// Each edge of `map --json`, as `consumer provider kind contract`.
fn edges(map: &serde_json::Value) -> Vec<String> {
    let words = |edge: &serde_json::Value| {
        ["from", "to", "kind", "contract"].map(|key| edge[key].as_str().unwrap()).join(" ")
    };
    map["edges"].as_array().unwrap().iter().map(words).collect()
}

/// `web` calls `orders` over HTTP and hears its event; `orders` calls `stock` over gRPC.
fn shop() -> Scratch {
    let scratch = scratch();
    scratch.repo("orders", &[("app.py", ORDERS), ("holds.py", HOLDS)]);
    scratch.repo("stock", &[("main.go", STOCK), ("stock.proto", PROTO)]);
    scratch.repo("web", &[("api.js", WEB)]);
    scratch
}
