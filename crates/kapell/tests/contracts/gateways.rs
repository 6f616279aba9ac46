//! What lies behind a gateway or a message bus, and settings as people paste them.

use kapell_testkit::Scratch;

use crate::{ORDERS, edges, scratch};

const ROUTES: &str = "spring:
  cloud:
    gateway:
      routes:
        - uri: lb://orders
          predicates:
            - Path=/api/shop/**
          filters:
            - StripPrefix=2
";

fn fronted() -> Scratch {
    let scratch = scratch();
    scratch.repo("orders", &[("app.py", ORDERS)]);
    scratch.repo("door", &[("application.yml", ROUTES), ("Door.java", "class Door {}\n")]);
    scratch.repo("web", &[("api.js", "fetch('http://door/api/shop/orders/recent');\n")]);
    scratch
}

#[test]
fn a_public_url_leads_to_the_service_behind_the_gateway() {
    let shop = fronted();
    let url = "https://shop.example/api/shop/orders/recent";
    let impact = shop.kapell(&["impact", url, "--json"]).exits(0).json();
    assert_eq!(impact["contracts"][0]["contract"], "GET /orders/recent");
    assert_eq!(impact["contracts"][0]["consumers"][0]["repo"], "web");
    let routing = shop.kapell(&["route", "--json", &format!("GET {url} gives 500")]);
    assert_eq!(routing.exits(0).json()["candidates"][0]["repo"], "orders");
}

#[test]
fn moving_a_gateways_route_breaks_those_who_call_through_it() {
    let shop = fronted();
    shop.write("door/application.yml", ROUTES.replace("/shop/", "/store/"));
    let diff = ["impact", "--diff", "HEAD"];
    shop.kapell(&diff).exits(1).prints("ANY /api/shop/** (http): removed").prints("web/api.js:1");
    shop.write("web/api.js", "fetch('http://door/api/store/orders/recent');\n");
    shop.kapell(&diff).exits(0);
}

#[test]
fn a_repository_stands_for_what_others_use_of_it() {
    let shop = fronted();
    shop.kapell(&["impact", "orders"]).exits(0).prints("used at     web/api.js:1");
    shop.kapell(&["impact", "web"]).exits(0).prints("No other service");
}

#[test]
fn a_request_needs_its_answer_and_an_answer_needs_no_request() {
    let asks = "import '@nestjs/microservices';\nclass Desk {\n  constructor(private bus: ClientProxy) {}\n  \
        go() { return this.bus.send('label.print', {}); }\n}\n";
    let answers = "import '@nestjs/microservices';\nclass Printer {\n  \
        @MessagePattern('label.print')\n  print() {}\n}\n";
    let shop = scratch();
    shop.repo("desk", &[("desk.ts", asks)]);
    shop.repo("printer", &[("printer.ts", answers)]);
    let diff = ["impact", "--diff", "HEAD"];
    shop.write("printer/printer.ts", answers.replace("label.print", "label.make"));
    shop.kapell(&diff).exits(1).prints("label.print (request): removed").prints("desk/desk.ts:4");
    shop.write("printer/printer.ts", answers);
    shop.write("desk/desk.ts", "class Desk {}\n");
    shop.kapell(&diff).exits(0);
}

#[test]
fn pasted_or_templated_yaml_is_read_and_broken_yaml_is_named() {
    let shop = fronted();
    let map = || shop.kapell(&["map", "--json"]).exits(0).json();
    let clean = edges(&map());
    assert!(clean.contains(&"web orders http GET /orders/recent".to_owned()));
    for text in [
        format!("```yaml\n{ROUTES}```\n"),
        ROUTES.replace(' ', "\u{a0}"),
        format!("%{{ if on }}\n{ROUTES}%{{ endif }}\n"),
        format!("{{% if on %}}\n{ROUTES}{{% endif %}}\n"),
    ] {
        shop.write("door/application.yml", &text);
        assert_eq!(edges(&map()), clean, "{text}");
    }
    shop.write("door/application.yml", format!("{ROUTES}greeting: '{{{{name}}}}'\nlist: [a\n"));
    assert_eq!(map()["unparsed"][0]["path"], "application.yml");
}
