# Laravel, Lumen, Slim, Symfony and curl.
languages: [php]
frameworks:
  Laravel: [laravel/framework]
  Lumen: [laravel/lumen-framework]
  Slim: [slim/slim]
  Symfony: [symfony/framework-bundle]
when: [Route, '$app->', '$router->', '$group->']
rules:
  - { gives: route, call: 'get|post|put|patch|delete|any', receiver: &router '^(Route\b|\$(app|router|group)( |$))', has: '1|$handler', name: '0', method: $name }
  - { gives: route, call: 'match|map', receiver: *router, name: '1', method: '0' }
  - gives: route
    call: 'apiResource|resource'
    receiver: *router
    name: '0'
    actions: { index: GET, store: POST, show: 'GET /{id}', update: 'PUT,PATCH /{id}', destroy: 'DELETE /{id}' }
  - { gives: scope, call: group, name: prefix.0|prefix }
  - { gives: scope, call: group, like: '^/', name: '0' }
  - { gives: mount, text: '\A', file: '(?:^|/)(routes/api\.php)$', name: "'/api'", target: "'./api.php'" }
  - { gives: route, annotation: Route, lacks: $top, name: '0|path', method: methods, base: ^Route.0|^Route.path }
  - { gives: call, call: 'curl_init|file_get_contents', when: [curl_init, "contents('http", 'contents("http'], name: '0' }
  - { gives: call, text: 'CURLOPT_URL\s*(?:,|=>)\s*["''](http[^"'']+)', when: [CURLOPT_URL], name: $1 }
examples:
  - file: routes/api.php
    code: |
      <?php
      Route::prefix('v1')->group(function () {
          Route::get('/users/{id}', [Users::class, 'show']);
          Route::apiResource('tags', Tags::class, ['only' => ['index']]);
      });
      $request->get('page');
    finds: ['route GET /api/v1/users/{id}', 'route GET /api/v1/tags']
  - file: src/Orders.php
    code: |
      <?php
      #[Route('/orders')]
      class Orders {
          #[Route('/{id}', methods: ['PUT'])]
          public function change(int $id) {}
          /**
           * @Route(path="/{id}/pay", methods={"POST"})
           */
          public function pay(int $id) {}
      }
      $app->group('/quotes', function ($group) { $group->post('/new', function () {}); });
    finds: ['route PUT /orders/{id}', 'route POST /orders/{id}/pay', 'route POST /quotes/new']
