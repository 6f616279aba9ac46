# Flask, FastAPI, Starlette, Sanic, aiohttp, Django and its REST framework, and urllib.
languages: [python]
frameworks:
  Flask: [flask]
  FastAPI: [fastapi]
  Django: [django]
  Sanic: [sanic]
  aiohttp: [aiohttp]
  Tornado: [tornado]
when: ['.route(', '.get("/', ".get('/", '.post(', '.put(', '.patch(', '.delete("', ".delete('", Blueprint, _blueprint, APIRouter, _router, add_url_rule, add_resource, '.mount(', '.websocket(', fastapi, aiohttp]
rules:
  - { gives: route, annotation: 'route|api_route', name: '0|rule|path', method: "methods|method|'GET'", base: $receiver }
  - { gives: route, annotation: 'get|post|put|patch|delete|head|options|websocket', receiver: '.', not_receiver: mock, like: '^(/|$)', name: '0|path', method: $name, base: $receiver }
  - { gives: route, call: 'add_url_rule|add_api_route', name: '0|rule|path', method: "methods|'GET'", base: $receiver }
  - { gives: route, call: add_route, like: '^/', has: '2', name: '1', method: '0' }
  - { gives: route, call: add_resource, name: '1', base: $receiver }
  - { gives: route, call: 'add_(get|post|put|patch|delete)', name: '0', method: $1 }
  - { gives: route, call: 'get|post|put|patch|delete', receiver: '^web$', name: '0', method: $name }
  - { gives: router, call: 'Blueprint|APIRouter', name: "url_prefix|prefix|''" }
  - { gives: router, call: Api, when: [flask_rest], has: '0', name: "prefix|''", base: '0' }
  - { gives: router, call: 'Namespace|namespace', when: [flask_rest], name: 'path|0', base: $receiver }
  - { gives: remount, call: add_namespace, when: [add_namespace], name: 'path|1', target: '0', base: $receiver }
  - { gives: remount, call: register_blueprint, name: url_prefix, target: '0', base: $receiver }
  - { gives: mount, call: register_blueprint, lacks: url_prefix, name: "''", target: '0', base: $receiver }
  - { gives: mount, call: include_router, name: "prefix|''", target: '0|router', base: $receiver }
  - { gives: mount, call: mount, like: '^/', name: '0', target: '1|app', base: $receiver }
  - { gives: framework, text: '(?m)^from (flask|fastapi|django)\b', when: [from flask, from fastapi, from django], name: $1, replace: [[flask, "'Flask'"], [fastapi, "'FastAPI'"], [django, "'Django'"]] }

  - { gives: route, call: 'path|re_path|url', when: &django [urlpatterns], not_receiver: '.', lacks: include.*, name: '0' }
  - { gives: mount, call: 'path|re_path|url', when: *django, has: include.*, name: '0', target: '1' }
  - gives: route
    call: register
    receiver: '(?i)router'
    when: [DefaultRouter, SimpleRouter]
    name: '0'
    base: $receiver
    actions: { list: GET, create: POST, retrieve: 'GET /{pk}', update: 'PUT,PATCH /{pk}', destroy: 'DELETE /{pk}' }
  - { gives: mount, call: register, receiver: '(?i)router', when: [DefaultRouter, SimpleRouter], name: '0', target: '1', base: $receiver }
  - { gives: route, annotation: action, when: [rest_framework], name: "detail+'/'+url_path|detail+'/'+$declared", method: "methods|'GET'", replace: [['^True', "'{pk}'"], ['^False', "''"]] }
  - { gives: call, call: 'urlopen|Request', when: [urllib], name: '0|url', method: method }
examples:
  - file: app.py
    code: |
      users = Blueprint("users", __name__, url_prefix="/old")
      jobs = Blueprint("jobs", __name__, url_prefix="/jobs")
      @users.route("/<uuid:user_id>", methods=["GET", "DELETE"])
      def user(user_id):
          return request.args.get("page")
      @jobs.post("")
      def start(): ...
      def create_app():
          app.register_blueprint(users, url_prefix="/users")
          app.register_blueprint(jobs)
    finds: ['route GET /users/{user_id}', 'route DELETE /users/{user_id}', 'route POST /jobs']
  - file: main.py
    code: |
      router = APIRouter(prefix="/items")
      @router.get("/{item_id}")
      async def item(item_id: int): ...
      @mock.patch("app.items")
      def other(): ...
      app.include_router(router, prefix="/v1")
    finds: ['route GET /v1/items/{item_id}']
  - file: urls.py
    code: |
      router = DefaultRouter()
      router.register("tags", Tags)
      urlpatterns = [
          path("api/", include(router.urls)),
          re_path(r"^posts/(?P<slug>[\w-]+)/$", views.post),
      ]
    finds: ['route ANY /posts/{slug}', 'route GET /api/tags', 'route POST /api/tags', 'route GET /api/tags/{pk}', 'route PUT /api/tags/{pk}', 'route PATCH /api/tags/{pk}', 'route DELETE /api/tags/{pk}']
