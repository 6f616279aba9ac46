# ASP.NET Core controllers and minimal APIs, HttpClient and Refit.
languages: [csharp]
frameworks:
  ASP.NET Core: [Microsoft.AspNetCore*, Microsoft.NET.Sdk.Web]
when: ['[Http', '[Route', '.Map']
rules:
  - gives: route
    annotation: &verbs 'Http(Get|Post|Put|Patch|Delete|Head)'
    like: '^([^~/]|$)'
    has: '0|@Route.0|^Route.0|^RoutePrefix.0'
    name: "0|@Route.0|''"
    method: $1
    base: ^Route.0|^RoutePrefix.0
    replace: &tokens [['\[controller\]', $class], ['\[action\]', $declared], ['Controller\b|^~', "''"]]
  - { gives: route, annotation: *verbs, like: '^[~/]', name: '0|@Route.0', method: $1, base: "'/'", replace: *tokens }
  - { gives: class-prefix, annotation: Route, has: $top, name: '0' }
  - { gives: route, weak: true, annotation: *verbs, lacks: '0|@Route.0|^Route.0|^RoutePrefix.0', name: "$class+'/'+$declared", method: $1, replace: *tokens }
  - { gives: route, annotation: Route, lacks: '$top|@HttpGet.*|@HttpPost.*|@HttpPut.*|@HttpPatch.*|@HttpDelete.*', name: '0', base: ^Route.0, replace: *tokens }
  - { gives: route, call: 'Map(Get|Post|Put|Patch|Delete)', name: '0', method: $1, base: $receiver }
  - { gives: route, call: 'MapMethods|MapHub', name: '0', method: '1', base: $receiver }
  - { gives: router, call: MapGroup, name: '0', base: $receiver }
  - { gives: proxy, call: MapForwarder, name: '0', target: '1', base: '2' }

  - { gives: call, call: '(Get|Post|Put|Patch|Delete)(FromJson|AsJson|String|Stream|ByteArray)Async', when: [JsonAsync, StringAsync, StreamAsync, ByteArrayAsync], not_receiver: '(?i)cache|redis', name: '0', method: $1, base: $receiver }
  - { gives: call, call: HttpRequestMessage, when: [HttpRequestMessage], name: '1|RequestUri', method: '0|Method' }
  - { gives: call, annotation: 'Get|Post|Put|Patch|Delete', when: [Refit, '[Get("', '[Post("'], name: '0', method: $name }
  - { gives: address, call: 'AddHttpClient|AddRefitClient', when: [AddHttpClient, AddRefitClient], name: BaseAddress, target: $type }
examples:
  - file: Orders.cs
    code: |
      [Route("api/[controller]")]
      public class OrdersController : ControllerBase {
          [HttpGet("{id:int}")] public Order One(int id) => cache.Get("orders");
          [HttpPost] public void Place() {}
          [HttpGet("/version")] public string Version() => "1";
      }
    finds: ['route GET /api/Orders/{id}', 'route POST /api/Orders', 'route GET /version']
  - file: Program.cs
    code: |
      app.MapGroup("/api/tags").RequireAuthorization().MapTags();
      builder.Services.AddHttpClient<Stock>(o => o.BaseAddress = new("http://stock"));
      static class Tags {
          public static void MapTags(this RouteGroupBuilder group) { group.MapDelete("/{id}", Remove); }
      }
      class Stock(HttpClient http) {
          private readonly string root = "v1/levels/";
          public Task<int> Level(string sku) => http.GetFromJsonAsync<int>($"{root}{sku}");
      }
    finds: ['route DELETE /api/tags/{id}', 'address http://stock', 'call GET http://stock/v1/levels/{sku}']
