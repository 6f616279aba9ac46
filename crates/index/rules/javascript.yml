# Express and the routers modelled on it, Fastify, hapi, Next.js, SvelteKit, and the clients.
languages: [javascript]
frameworks:
  Express: [express]
  Fastify: [fastify]
  Koa: [koa]
  Hono: [hono]
  Hapi: ['@hapi/hapi']
  Restify: [restify]
  Next.js: [next]
  SvelteKit: ['@sveltejs/kit']
  React: [react]
  Angular: ['@angular/core']
  Vue: [vue]
when: ['"/', "'/", '`/', Router, express, fastify]
rules:
  - gives: route
    call: &verbs get|post|put|patch|delete|del|head|options|all
    receiver: '(?i)^(this\.)?(\w*router|app|routes?|server|fastify|instance)( |$|\s*\.(get|post|put|patch|delete|use)\()|\b(express|Router|fastify|Hono|Elysia|createServer)(Instance)?$'
    not_receiver: '\.route\('
    has: '1|$handler'
    like: '^[/*]'
    name: '0'
    method: $name
    base: $receiver
  - { gives: route, call: *verbs, receiver: '.', not_receiver: &clients '(?i)^\$|request|http|axios|client|needle|superagent|cache|redis|jquery', has: $handler, like: '^/', name: '0', method: $name, base: $receiver }
  - { gives: route, call: *verbs, receiver: '\.route\(', name: route.0, method: $name, base: $receiver, like: '^/' }
  - { gives: route, call: route, has: method, name: 'url|path', method: method, base: $receiver }
  - { gives: router, call: Router, name: prefix }
  - { gives: router, call: basePath, name: '0', base: $receiver }
  - { gives: mount, call: 'use|route', like: '^/', has: '1', name: '0', target: '-1', base: $receiver }
  - { gives: mount, call: use, lacks: '1', name: "''", target: '0', base: $receiver }
  - { gives: mount, call: register, name: prefix, target: '0', base: $receiver }
  - { gives: proxy, call: use, like: '^/', has: target, name: '0', target: target, when: [roxy] }
  - { gives: proxy, call: register, name: prefix, target: upstream, base: "'/'", when: [upstream] }
  - { gives: route, text: '(?m)^export default', file: '(?:^|/)pages(/api/.*)\.[jt]sx?$', when: [export], name: $1, replace: [['/index$', "''"]] }
  - { gives: route, text: 'export (?:async function|function|const) (GET|POST|PUT|PATCH|DELETE)\b', file: '(?:^|/)(?:app|routes)(/.*)/(?:route|\+server)\.[jt]s$', when: [export], name: $2, method: $1, replace: [['/\([^/]*\)', "''"]] }

  - { gives: call, call: 'fetch|\$fetch|useFetch|useSWR', when: [fetch, Fetch, useSWR], not_receiver: '^[^wg]', name: '0', method: "method|'GET'" }
  - { gives: call, weak: true, call: 'fetch[A-Z]\w*|\w+Fetch', when: [fetch, Fetch], name: '0', method: "method|'GET'" }
  - { gives: call, call: 'axios|request|got|ky|ajax|\$?http|rp', when: [axios, 'request(', 'got(', 'ky(', ajax, 'http(', 'rp('], not_receiver: '^[^$j]', name: '0|url|uri', method: "method|type|'GET'" }
  - { gives: call, call: request, receiver: '.', when: ['.request('], name: url, method: "method|'GET'", base: $receiver }
  - { gives: call, call: 'get|post|put|patch|delete|del|getJSON', receiver: '^(request|\$|\$http|jQuery)( |$)', when: ['request.', '$.', '$http', jQuery], like: '/', name: '0|url|uri', method: $name }
  - { gives: call, call: 'WebSocket|EventSource', when: [WebSocket, EventSource], name: '0' }
  - { gives: address, call: io, when: [socket.io-client], name: '0' }
  - { gives: proxy, call: use, when: [express-http-proxy], like: '^/', name: '0', has: proxy.0, target: proxy.0, base: "'/'" }
  - { gives: proxy, record: '.*', when: [rewrites], like: '^/', has: destination, lacks: permanent, file: 'next\.config', name: source, target: destination, base: destination }
  - { gives: call, record: 'query|mutation', when: &toolkit [createApi, injectEndpoints], name: url, method: "method|'GET'", base: "''" }
  - { gives: call, call: query, when: *toolkit, like: '^[\w/]', name: query, method: "'GET'", base: $receiver }
examples:
  - file: app.js
    code: |
      const app = express();
      const users = express.Router();
      users.get('/:id', auth, (req, res) => res.send(req.get('x-id')));
      users.route('/').get(list).post(create);
      app.use('/api/users', users);
      app.get('env');
      headers.get('x-id');
    finds: ['route GET /api/users/{id}', 'route GET /api/users', 'route POST /api/users']
  - file: plugin.ts
    code: |
      async function orders(fastify: FastifyInstance) {
        fastify.route({ method: ['GET', 'HEAD'], url: '/:id', handler });
      }
      server.register(orders, { prefix: '/orders' });
      const koa = new Router({ prefix: '/v2' });
      koa.del('/carts/:id', remove);
    finds: ['route GET /orders/{id}', 'route HEAD /orders/{id}', 'route DELETE /v2/carts/{id}']
  - file: src/app/(shop)/api/items/[id]/route.ts
    code: 'export async function PUT(request: Request) {}'
    finds: ['route PUT /api/items/{id}']
  - file: pages/api/cart/index.ts
    code: 'export default handler;'
    finds: ['route ANY /api/cart']
  - file: client.ts
    code: |
      const api = axios.create({ baseURL: 'http://orders/v1' });
      export const place = (order: Order) => api.post('/orders', order);
      async function send(path: string, method: string) { return fetch('http://stock' + path, { method }); }
      export function release(id: string) { return send(`/holds/${id}`, 'DELETE'); }
    finds: ['address http://orders/v1', 'call POST http://orders/v1/orders', 'call DELETE http://stock/holds/{id}']
  - file: Cart.vue
    code: |
      <template><a href="/cart">Cart</a></template>
      <script>$.ajax({ type: 'post', url: '/api/cart' })</script>
    finds: ['call POST /api/cart']
  - file: api.js
    code: |
      const api = (path, options) => fetch(`http://stock${path}`, { ...options });
      export function hold() { api('/holds', { method: 'POST' }); }
      export function note() { axios.put('http://stock/notes', { url: link }); }
      export function tags() { fetchJson('http://stock/tags'); fetchTags('all'); }
    finds: ['call POST http://stock/holds', 'call PUT http://stock/notes', 'call GET http://stock/tags']
