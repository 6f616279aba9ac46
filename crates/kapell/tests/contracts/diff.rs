use kapell_testkit::{Ran, Scratch};

use crate::{ORDERS, PROTO, STOCK, WEB, scratch, shop};

const DIFF: [&str; 3] = ["impact", "--diff", "HEAD"];

fn after(shop: &Scratch, path: &str, old: &str, new: &str) -> Ran {
    let text = shop.read(path);
    assert!(text.contains(old), "{path} has no {old}");
    shop.write(path, text.replace(old, new));
    let ran = shop.kapell(&DIFF);
    shop.write(path, text);
    ran
}

#[test]
fn what_another_service_uses_may_not_go_or_change() {
    let shop = shop();
    for (path, old, new, says, line) in [
        (
            "orders/app.py",
            "orders.post",
            "orders.put",
            "POST /orders (http): removed",
            "web/api.js:4",
        ),
        (
            "orders/app.py",
            "\"/orders\"",
            "\"/v2/orders\"",
            "POST /orders (http): removed",
            "web/api.js:4",
        ),
        (
            "orders/app.py",
            "/recent",
            "/latest",
            "GET /orders/recent (http): removed",
            "web/api.js:3",
        ),
        (
            "orders/app.py",
            "order.placed",
            "order.made",
            "order.placed (event): removed",
            "web/api.js:5",
        ),
        ("orders/app.py", "\"role\"", "\"roles\"", "role (claim): removed", "web/api.js:7"),
        (
            "stock/stock.proto",
            "rpc Hold",
            "rpc Keep",
            "Stock/Hold (grpc): removed",
            "orders/holds.py:3",
        ),
        (
            "stock/stock.proto",
            "(HoldReply)",
            "(stream HoldReply)",
            "Stock/Hold (grpc): was",
            "orders/holds.py:3",
        ),
        (
            "stock/stock.proto",
            "package shop",
            "package store",
            "Stock/Hold (grpc): moved",
            "orders/holds.py:3",
        ),
        (
            "stock/stock.proto",
            "string sku_code = 1;",
            "",
            "Item.sku_code (grpc): removed",
            "orders/holds.py:2",
        ),
        (
            "stock/stock.proto",
            "string sku_code",
            "int64 sku_code",
            "Item.sku_code (grpc): type",
            "orders/holds.py:2",
        ),
        (
            "stock/stock.proto",
            "sku_code = 1",
            "sku_code = 3",
            "Item.sku_code (grpc): number",
            "orders/holds.py:2",
        ),
        (
            "stock/main.go",
            "RegisterStockServer",
            "Serve",
            "Stock/Hold (grpc): removed",
            "orders/holds.py:3",
        ),
    ] {
        after(&shop, path, old, new)
            .exits(1)
            .prints(&format!("BREAKING {says}"))
            .prints(&format!("used at     {line}"));
    }
}

#[test]
fn additions_renamed_parameters_and_unused_contracts_pass() {
    let shop = shop();
    shop.kapell(&DIFF).exits(0).prints("No change since HEAD");
    for (path, old, new, says) in [
        ("orders/app.py", "def recent", "@orders.get('/old')\ndef recent", "GET /orders/old"),
        ("orders/app.py", "<order_id>", "<int:id>", "No change"),
        (
            "orders/app.py",
            "orders.delete",
            "orders.patch",
            "DELETE /orders/{order_id} (http): removed",
        ),
        ("stock/stock.proto", "string colour = 2;", "reserved 2;", "Item.colour (grpc): removed"),
        ("stock/stock.proto", "HoldReply {}", "HoldReply { bool held = 1; }", "No change"),
    ] {
        after(&shop, path, old, new).exits(0).prints(says);
    }
}

#[test]
fn a_moved_file_and_a_consumer_that_moves_along_pass() {
    let shop = shop();
    shop.git("stock", &["mv", "stock.proto", "api.proto"]);
    shop.git("orders", &["mv", "app.py", "views.py"]);
    shop.write("orders/views.py", ORDERS.replace("/recent", "/latest"));
    shop.write("web/api.js", WEB.replace("/recent", "/latest"));
    shop.kapell(&DIFF).exits(0);
}

#[test]
fn a_task_may_not_lose_its_handler() {
    let scratch = scratch();
    scratch.repo("api", &[("send.py", "celery.send_task('resize')\n")]);
    scratch.repo("worker", &[("tasks.py", "@celery.task(name='resize')\ndef resize(): ...\n")]);
    after(&scratch, "worker/tasks.py", "'resize'", "'shrink'")
        .exits(1)
        .prints("no longer handled")
        .prints("api/send.py:1");
}

#[test]
fn a_monorepo_is_compared_with_a_branch_and_its_common_proto_counts() {
    let scratch = scratch();
    scratch.repo(
        ".",
        &[
            ("protos/stock.proto", PROTO),
            ("services/stock/go.mod", "module stock\n"),
            ("services/stock/main.go", STOCK),
            ("services/orders/requirements.txt", "grpcio\n"),
            ("services/orders/holds.py", crate::HOLDS),
        ],
    );
    scratch.git(".", &["checkout", "-q", "-b", "change"]);
    scratch.write("protos/stock.proto", PROTO.replace("sku_code", "sku"));
    scratch.commit(".", "Rename a field");
    scratch.kapell(&DIFF).exits(0);
    let diff = scratch.kapell(&["impact", "--diff", "main", "--json"]).exits(1).json();
    assert_eq!(diff["breaking"][0]["change"], "renamed to sku");
    assert_eq!(diff["breaking"][0]["consumers"][0]["repo"], "orders");
}

#[test]
fn what_could_not_be_compared_is_named() {
    let shop = shop();
    shop.git("orders", &["tag", "v1"]);
    shop.write("orders/app.py", format!("{ORDERS}\ndef broken(:\n"));
    let ran = shop.kapell(&["impact", "--diff", "v1"]).exits(0);
    ran.prints("orders/app.py: a syntax error near line 18").prints("having no v1: stock, web");
    for revision in ["--diff=v2", "--diff=--output=x", "--diff="] {
        shop.kapell(&["impact", revision]).exits(2).says("no repository here has a revision");
    }
}
