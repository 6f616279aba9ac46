# net/http, gorilla/mux, chi, Gin, Echo, Fiber and httprouter.
languages: [go]
frameworks:
  Gin: [github.com/gin-gonic/gin]
  Echo: [github.com/labstack/echo*]
  Fiber: [github.com/gofiber/fiber*]
  chi: [github.com/go-chi/chi*]
  gorilla/mux: [github.com/gorilla/mux]
  Go kit: [github.com/go-kit/kit]
when: ['"/', ' /', net/http, gin., echo., fiber., chi.]
rules:
  - { gives: route, call: 'GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|Any', has: '1|$handler', name: '0', method: $name, base: $receiver }
  - { gives: route, call: 'Get|Post|Put|Patch|Delete|Head|All', receiver: '^(r|router|app|api|mux|v\d)( |$|\.With)|chi\.|fiber\.|(?i)router|\.Group$', has: '1|$handler', like: '^(/|$)', name: '0', method: $name, base: $receiver }
  - { gives: route, call: 'Handle|HandleFunc', like: '^([A-Z]+ +)?/', lacks: StripPrefix.*, name: '0', base: $receiver }
  - { gives: route, call: 'Handle|HandlerFunc|Method|MethodFunc', has: '2', like: '^/', name: '1', method: '0', base: $receiver }
  - { gives: route, call: 'Handler|HandlerFunc', name: "Path.0|PathPrefix.0+'/*'", method: Methods.0, base: $receiver }
  - { gives: method, call: Methods, method: $args }
  - { gives: router, call: 'Group|Party', like: '^(/|$)', name: '0', base: $receiver }
  - { gives: router, call: Subrouter, name: PathPrefix.0, base: $receiver }
  - { gives: scope, call: Route, has: $handler, name: '0', base: $receiver }
  - { gives: mount, call: 'Mount|Route', name: '0', target: '1', has: '1', base: $receiver }
  - { gives: mount, call: StripPrefix, name: '0', target: '1' }

  - { gives: call, call: NewRequest, receiver: 'http$', name: '1', method: '0' }
  - { gives: call, call: NewRequestWithContext, name: '2', method: '1' }
  - { gives: call, call: 'Get|Post|Head', receiver: '^(otelhttp|ctxhttp)$', name: '1', method: $name }
  - { gives: address, call: NewSingleHostReverseProxy, name: '0' }
examples:
  - file: routes.go
    code: |
      package api
      func users(g *gin.RouterGroup) { g.GET("/:id", one); g.POST("", create) }
      func main() {
          v1 := r.Group("/v1")
          users(v1.Group("/users"))
          mux.HandleFunc("DELETE /carts/{id}", remove)
          m.HandleFunc("/tags", tags).Methods("GET", http.MethodPut)
          m.Methods("POST").Path("/pay").Handler(pay)
          r.Route("/posts", func(r chi.Router) { r.Get("/{slug}", post) })
          id := req.Header.Get("x-id")
      }
    finds: ['route GET /v1/users/{id}', 'route POST /v1/users', 'route DELETE /carts/{id}', 'route GET /tags', 'route PUT /tags', 'route POST /pay', 'route GET /posts/{slug}']
  - file: client.go
    code: |
      package stock
      func New(base string) *Client { return &Client{base: base} }
      func main() { New("http://stock") }
      func (c *Client) Hold(ctx context.Context, sku string) {
          http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/holds/"+sku, nil)
      }
    finds: ['call POST http://stock/holds/{sku}']
