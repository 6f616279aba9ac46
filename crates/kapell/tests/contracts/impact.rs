use crate::shop;

#[test]
fn a_contract_is_found_however_it_is_written() {
    let shop = shop();
    for (text, line) in [
        ("GET /orders/:id", "web/api.js:2"),
        ("https://shop.example/orders/42?full=1", "web/api.js:2"),
        ("post /orders", "web/api.js:4"),
        ("order.placed", "web/api.js:5"),
        ("JWT claim role", "web/api.js:7"),
        ("shop.Stock/Hold", "orders/holds.py:3"),
        ("Hold", "orders/holds.py:3"),
    ] {
        shop.kapell(&["impact", text]).exits(0).prints(&format!("used at     {line}"));
    }
    shop.kapell(&["impact", "DELETE", "/orders/{id}"]).exits(0).prints("no other service");
}

#[test]
fn a_file_stands_for_what_it_provides() {
    let shop = shop();
    for file in ["stock/stock.proto", "stock/main.go:3"] {
        let impact = shop.kapell(&["impact", file, "--json"]).exits(0).json();
        assert_eq!(impact["contracts"][0]["consumers"][0]["path"], "holds.py");
    }
    shop.kapell(&["impact", "web/api.js"]).exits(0).prints("provides no contract");
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest() {
    let shop = shop();
    shop.kapell(&["impact", "order.plased"]).exits(2).says("did you mean \"order.placed\"");
    shop.kapell(&["impact", " "]).exits(2).says("nothing to look up");
}
