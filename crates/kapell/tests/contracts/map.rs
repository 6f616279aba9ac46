use serde_json::json;

use crate::{WEB, edges, scratch, shop};

#[test]
fn json_has_each_edge_with_a_line_on_both_sides() {
    let map = shop().kapell(&["map", "--json"]).exits(0).json();

    assert_eq!(
        edges(&map),
        [
            "orders stock grpc Stock/Hold",
            "web orders http GET /orders/recent",
            "web orders http GET /orders/{order_id}",
            "web orders http POST /orders",
            "web orders event order.placed",
        ]
    );
    assert_eq!(
        map["edges"][3]["evidence"],
        json!([
            { "side": "consumer", "repo": "web", "path": "api.js", "line": 4 },
            { "side": "provider", "repo": "orders", "path": "app.py", "line": 10 },
        ])
    );
    assert_eq!(map["shared"][0]["name"], "role");
    assert_eq!(map["unmatched"], json!([]));
}

#[test]
fn the_table_sums_up_and_one_repository_is_shown_in_full() {
    let shop = shop();
    shop.kapell(&["map"])
        .exits(0)
        .prints("GET /orders/recent +2")
        .prints("4 routes, 1 event, 2 claims");
    let orders = shop.kapell(&["map", "orders"]).exits(0).prints("DELETE /orders/{order_id}");
    assert!(!orders.stdout.contains("1 RPC"), "{}", orders.stdout);
    shop.kapell(&["map", "nobody"]).exits(2).says("orders");
}

#[test]
fn pictures_point_from_consumer_to_provider() {
    let shop = shop();
    shop.kapell(&["map", "--format", "mermaid"])
        .exits(0)
        .prints("n2[\"web\"]")
        .prints("n2 -.->|\"event: order.placed\"| n0");
    shop.kapell(&["map", "--format", "dot"])
        .exits(0)
        .prints("\"orders\" -> \"stock\" [label=\"grpc: Stock/Hold\"];");
}

#[test]
fn names_from_the_code_stay_text() {
    let scratch = scratch();
    scratch.repo("a", &[("a.js", "producer.send({ topic: 'x\"]-->y\u{1b}[2J' });")]);
    scratch.repo("b", &[("b.js", "consumer.subscribe({ topic: 'x\"]-->y\u{1b}[2J' });")]);
    for (format, shown) in
        [("table", "y\\u{1b}[2J"), ("mermaid", "x#34;#93;--#62;y"), ("dot", "x\\\"]")]
    {
        let ran = scratch.kapell(&["map", "--format", format]).exits(0).prints(shown);
        assert!(!ran.stdout.contains('\u{1b}'));
    }
}

#[test]
fn an_edit_is_seen_and_the_way_a_file_is_saved_changes_nothing() {
    let shop = shop();
    let clean = shop.kapell(&["map", "--json"]).exits(0).stdout;
    shop.write("web/api.js", format!("\u{feff}{}", WEB.replace('\n', "\r\n")));
    assert_eq!(shop.kapell(&["map", "--json"]).exits(0).stdout, clean);
    shop.write("web/api.js", WEB.replace('\n', "\r"));
    assert_eq!(shop.kapell(&["map", "--json"]).exits(0).stdout, clean);
    shop.write("web/api.js", WEB.replace("/orders/recent", "/order/recent"));
    shop.kapell(&["map"]).exits(0).prints("orders has no such route");
}

#[test]
fn the_example_shop() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/shop");
    let map = scratch().kapell(&["-C", example, "map", "--json"]).exits(0).json();
    let edges = map["edges"].as_array().unwrap().iter();
    let mut pairs: Vec<String> =
        edges.map(|edge| ["from", "to"].map(|key| edge[key].as_str().unwrap()).join(" ")).collect();
    pairs.dedup();
    assert_eq!(
        pairs,
        ["gateway auth", "gateway orders", "notifications orders", "orders payments"]
    );
}

#[test]
fn a_route_that_two_services_serve_is_not_linked_by_guess() {
    let scratch = scratch();
    for name in ["stock", "prices"] {
        scratch.repo(name, &[("app.js", "app.post('/import', load);\napp.get('/rows/:id', one);")]);
    }
    scratch.write("prices/app.js", "app.post('/import', load);");
    scratch.repo(
        "admin",
        &[("a.js", "axios.post(`${base}/import`);\naxios.get(`${base}/rows/export`);")],
    );
    let map = scratch.kapell(&["map", "--json"]).exits(0).json();
    assert_eq!(map["edges"], json!([]));
    scratch
        .kapell(&["map"])
        .exits(0)
        .prints("prices and stock have this route, and nothing says which");
    scratch.write("admin/a.js", "axios.post(`${process.env.TARGET}/import`);");
    scratch
        .write("compose.yaml", "services:\n  admin:\n    environment: [TARGET=http://prices:80]\n");
    assert_eq!(
        edges(&scratch.kapell(&["map", "--json"]).exits(0).json()),
        ["admin prices http POST /import"]
    );
}

#[test]
fn packages_tables_and_variables_are_shared_without_an_edge() {
    let scratch = scratch();
    scratch.repo(
        "money",
        &[
            ("package.json", r#"{"name": "@shop/money"}"#),
            ("schema.sql", "CREATE TABLE rates (id int);"),
            ("a.js", "process.env.BASE_CURRENCY"),
        ],
    );
    scratch.repo(
        "web",
        &[
            ("package.json", r#"{"dependencies": {"@shop/money": "1"}}"#),
            ("a.js", "\nquery('SELECT * FROM rates', process.env.BASE_CURRENCY)"),
        ],
    );
    for (name, line) in [
        ("@shop/money", "web/package.json:1"),
        ("table rates", "web/a.js:2"),
        ("BASE_CURRENCY", "web/a.js:2"),
    ] {
        scratch.kapell(&["impact", name]).exits(0).prints(&format!("used at     {line}"));
    }
    scratch.kapell(&["map"]).exits(0).prints("No links");
}
