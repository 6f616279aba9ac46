# HTTP clients whose calls look alike in every language, and wrappers around them.
rules:
  - gives: call
    call: &verbs '(?i)(get|post|put|patch|delete|head)(_?(json|form|async|response))?'
    receiver: &clients '^\$?(requests|httpx|axios|ky|got|superagent|needle|http|https|this\.http|otelhttp|reqwest|Http|HTTParty|Faraday|RestClient|HTTP|Net::HTTP|RequestEntity)( |$)|\b(requests\.Session|httpx\.\w*Client|ClientSession|axios\.create|AxiosInstance|HttpClient|HttpService|http\.Client|resty|reqwest|Faraday|Guzzle)|^Http::'
    when: &known [requests, httpx, axios, 'ky.', 'got.', superagent, needle, 'http.', 'https.', reqwest, 'Http', HTTP, Faraday, RestClient, ClientSession, resty, RequestEntity]
    name: '0|url|uri'
    method: $name
    base: prefixUrl|baseURL|$receiver
  - { gives: call, weak: true, call: *verbs, when: &paths ['"/', "'/", '`/', '}/', '://', '_url', 'Url', 'URL', 'url='], not_receiver: '(?i)cache|redis|headers|params|args|map\b|dict|cookies|storage|form\b|environ|config\b|^(app|router|route)( |$)', lacks: $handler, name: '0|url|uri|path', method: $name, base: $receiver }
  - { gives: call, weak: true, call: '_?(?:request|Request|send_request|sendRequest|doRequest|do|Do|call|open)', when: *paths, has: '1', like: '/', name: 'url|2|1', method: 'method|0', base: $receiver, lacks: '3' }
  - { gives: call, weak: true, call: '_?(?:request|Request|send_request|sendRequest|doRequest|do|Do|call|open)', when: *paths, like: '/', name: '1', method: 'method|0', base: $receiver }
  - { gives: call, weak: true, call: '\w+Request(?:Async)?', languages: [javascript], when: ['url:', 'uri:'], name: 'url|uri', method: "method|'GET'", base: $receiver }
  - { gives: call, weak: true, call: *verbs, languages: [ruby, kotlin], when: *paths, receiver: '(?i)conn|faraday|client', has: $handler, name: '0', method: $name, base: $receiver }
  - { gives: address, field: '(?i)_?(base_?(url|uri|address)|api_(host|url|base))', when: &bases [base_url, baseUrl, baseURL, BaseURL, BaseUrl, base_uri, baseUri, BaseAddress, api_host, api_url, api_base], name: '0' }
  - { gives: address, call: '(?i)(set)?base_?(url|uri)|rootUri', when: *bases, name: '0' }
  - { gives: value, call: 'create|extend|Client|AsyncClient|ClientSession|Faraday', when: [baseURL, base_uri, prefixUrl, Faraday], has: 'baseURL|base_uri|prefixUrl|url', name: 'baseURL|base_uri|prefixUrl|url' }
  - { gives: value, call: 'baseUrl|SetBaseURL|rootUri', when: *bases, name: '0' }
  - { gives: address, field: '(?i)authority|jwks_?ur[il]', when: [Authority, authority, jwks], name: '0' }
examples:
  - file: stock.py
    code: |
      class Stock:
          def __init__(self):
              self.base_url = "http://stock/v1"
          def _send(self, method, path):
              return requests.request(method, self.base_url + path)
          def hold(self, sku):
              return self._send("POST", f"/holds/{sku}")
          def title(self, row, cache):
              return row.get("title") or cache.get("/titles")
    finds: ['address http://stock/v1', 'call POST http://stock/v1/holds/{sku}']
  - file: stock.rb
    code: |
      class Stock
        def conn
          Faraday.new(url: "http://stock")
        end
        def level(sku)
          conn.get("/levels/#{sku}")
          HTTParty.post("http://audit/entries", body: {})
        end
      end
    finds: ['call GET http://stock/levels/{sku}', 'call POST http://audit/entries']
  - file: Stock.php
    code: |
      <?php
      $client = new GuzzleHttp\Client(['base_uri' => 'http://stock']);
      $client->request('PUT', "/levels/$sku");
      Http::withToken($token)->post('http://audit/entries', []);
    finds: ['address http://stock', 'call PUT http://stock/levels/{sku}', 'call POST http://audit/entries']
  - file: stock.rs
    code: |
      async fn level(client: &reqwest::Client, sku: &str) {
          let base = "http://stock".to_string();
          client.get(format!("{}/levels/{sku}", base)).send().await;
      }
    finds: ['call GET http://stock/levels/{sku}']
