# axum, actix-web and Rocket.
languages: [rust]
frameworks:
  axum: [axum]
  actix-web: [actix-web]
  Rocket: [rocket]
when: ['.route(', '.nest(', '#[get', '#[post', '#[put', '#[patch', '#[delete', 'web::', '.mount(']
rules:
  - { gives: route, call: route, has: '1', like: '^(/|$)', name: '0', method: '1:calls', base: $receiver }
  - { gives: route, call: route, lacks: '1', receiver: 'resource\(', name: "''", method: '0:calls', base: $receiver }
  - { gives: route, annotation: 'get|post|put|patch|delete|head', name: '0', method: $name }
  - { gives: router, call: 'scope|resource', receiver: 'web$', name: '0' }
  - { gives: mount, call: 'nest|mount', name: '0', target: '1', base: $receiver }
  - { gives: mount, call: 'service|merge|configure', name: "''", target: '0', base: $receiver }
  - { gives: value, call: routes, not_receiver: '.', has: '0', name: $args }
examples:
  - file: axum.rs
    code: |
      fn users() -> Router { Router::new().route("/{id}", get(one).delete(remove)) }
      fn app() -> Router {
          let title = headers.get("title");
          Router::new().nest("/users", users()).nest("/v2", Router::new().route("/tags", post(tag)))
      }
    finds: ['route GET /users/{id}', 'route DELETE /users/{id}', 'route POST /v2/tags']
  - file: actix.rs
    code: |
      #[get("/{id}")]
      async fn one() {}
      #[post("/<id>/pay")]
      fn pay() {}
      fn main() {
          App::new().service(web::scope("/carts").service(one).route("/all", web::put().to(all)));
          rocket::build().mount("/orders", routes![pay]);
      }
    finds: ['route GET /carts/{id}', 'route PUT /carts/all', 'route POST /orders/{id}/pay']
