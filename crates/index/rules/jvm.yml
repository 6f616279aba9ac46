# Spring, JAX-RS, Micronaut, Ktor, Javalin, Spark and Vert.x, and their clients.
languages: [java, kotlin]
frameworks:
  Spring Boot: [spring-boot*]
  Quarkus: [quarkus*]
  Micronaut: [micronaut*]
  Ktor: [ktor-server*]
  Javalin: [javalin]
  Vert.x: [vertx-web]
rules:
  - gives: route
    annotation: &mapping '(Get|Post|Put|Patch|Delete|Request)Mapping'
    when: [Mapping]
    has: '^RestController.*|^Controller.*|^RequestMapping.*|0|path'
    lacks: '^FeignClient.*|$top'
    name: "0|path|''"
    method: method|$1
    base: ^RequestMapping.0|^RequestMapping.path
    replace: [[':\.[*+]\}', "'}'"]]
  - { gives: class-prefix, annotation: RequestMapping, when: [Mapping], has: $top, name: 0|path }
  - gives: call
    annotation: *mapping
    when: [FeignClient]
    has: ^FeignClient.*
    name: "0|path|''"
    method: method|$1
    base: "^FeignClient.url+^FeignClient.path|^FeignClient.url|'http://'+^FeignClient.name+^FeignClient.path|'http://'+^FeignClient.0+^FeignClient.path|'http://'+^FeignClient.name|'http://'+^FeignClient.0"
  - { gives: call, annotation: '(Get|Post|Put|Patch|Delete)Exchange', when: [Exchange], name: "0|url|''", method: $1, base: ^HttpExchange.0|^HttpExchange.url }
  - { gives: route, annotation: &verbs 'GET|POST|PUT|PATCH|DELETE|HEAD', when: [ws.rs, '@Path'], lacks: '0|^RegisterRestClient.*', name: "@Path.0|''", method: $name, base: ^Path.0 }
  - { gives: call, annotation: *verbs, when: [RegisterRestClient], has: ^RegisterRestClient.*, name: "@Path.0|''", method: $name, base: "'http://'+^RegisterRestClient.configKey+^Path.0|^Path.0" }
  - { gives: call, annotation: *verbs, when: [retrofit], name: '0', method: $name }
  - { gives: prefix, annotation: ApplicationPath, when: [ApplicationPath], name: '0' }
  - { gives: route, annotation: &micronaut 'Get|Post|Put|Patch|Delete', when: [micronaut], lacks: ^Client.*, name: "0|uri|''", method: $name, base: ^Controller.0 }
  - { gives: call, annotation: *micronaut, when: [micronaut], has: ^Client.*, name: "0|uri|''", method: $name, base: "'http://'+^Client.id|^Client.0" }
  - { gives: route, call: &lower 'get|post|put|patch|delete|webSocket', when: &ktor [ktor.server, io.ktor.routing], not_receiver: '.', has: $handler, name: "0|''", method: $name }
  - { gives: scope, call: route, when: *ktor, name: '0' }
  - { gives: mount, weak: true, call: '[a-z]+[A-Z]\w*|[a-z]+s', when: *ktor, inside: '^route$', not_receiver: '.', lacks: $handler, name: "''", target: $name }
  - { gives: route, call: *lower, when: [javalin, spark., vertx], receiver: '^(|app|router|Spark)( |$)', like: '^/', name: '0', method: $name }
  - { gives: route, call: 'GET|POST|PUT|PATCH|DELETE', when: [RouterFunction], like: '^/', name: '0', method: $name }
  - { gives: proxy, call: uri, when: [RouteLocator], name: path.0, target: '0' }

  - { gives: call, call: '(get|post|patch)For(Object|Entity|Location)', when: [ForObject, ForEntity, ForLocation], name: '0', method: $1, base: $receiver }
  - { gives: call, call: 'exchange|execute', receiver: '(?i)rest|template', when: &rest [estTemplate, estOperations], has: '2', name: '0', method: '1', base: $receiver }
  - { gives: call, call: 'put|delete', receiver: '(?i)rest(template|operations)', when: *rest, name: '0', method: $name, base: $receiver }
  - { gives: call, call: uri, receiver: '\.(get|post|put|patch|delete|method)\(', when: ['.uri(', '.uri {'], name: '0|path.0', method: 'method.0|$receiver:calls', base: $receiver }
  - { gives: call, call: 'uri|url', receiver: 'Request\.(new)?Builder', when: [Builder], name: '0' }
  - { gives: call, call: newBuilder, receiver: HttpRequest, when: [HttpRequest], name: '0' }
  - { gives: method, call: 'GET|POST|PUT|DELETE|get|post|put|patch|delete', receiver: 'Request\.(new)?Builder', when: [Builder], method: $name }
  - { gives: call, call: 'Http(Get|Post|Put|Patch|Delete)', when: [apache.h], name: '0', method: $1 }
  - { gives: call, call: openConnection, when: [openConnection], name: $receiver }
  - { gives: value, call: create, receiver: '^(Web|Rest)Client$', when: [Client.create], name: '0' }
examples:
  - file: Orders.java
    code: |
      @RestController
      @RequestMapping(Paths.ROOT + "/orders")
      class Orders {
          @Value("${stock.url:http://stock}") private String stock;
          @GetMapping(value = {"/{id}", "/by-id/{id}"})
          Order one(@PathVariable String id) { return restTemplate.getForObject(stock + "/levels/" + id, Order.class); }
          @RequestMapping(method = RequestMethod.POST)
          void place() { web.post().uri("http://pay/charges").retrieve(); names.put("a", "b"); }
      }
      class Paths { static final String ROOT = "/api"; }
    finds: ['route GET /api/orders/{id}', 'route GET /api/orders/by-id/{id}', 'route POST /api/orders', 'call GET http://stock/levels/{id}', 'call POST http://pay/charges']
  - file: Stock.java
    code: |
      @FeignClient(name = "stock", path = "/v1")
      interface Stock { @DeleteMapping("/holds/{id}") void release(@PathVariable String id); }
      @Path("/tags") class Tags { @GET @Path("{id}") Tag one() { return null; } }
    finds: ['call DELETE http://stock/v1/holds/{id}', 'route GET /tags/{id}']
  - file: Routes.kt
    code: |
      import io.ktor.server.routing.*
      fun Route.carts() {
          route("/carts") {
              get("/{id}") { call.respond(client.get("http://stock/levels/$id")) }
              post { call.parameters.get("id") }
          }
      }
      @RequestMapping("/tags")
      class Tags(@Value("\${audit.url:http://audit}") private val audit: String) {
          @PutMapping("/{id}")
          fun put() = rest.postForObject("$audit/entries", null)
      }
    finds: ['route GET /carts/{id}', 'route POST /carts', 'call GET http://stock/levels/{id}', 'route PUT /tags/{id}', 'call POST http://audit/entries']
