# Calls that build text, or hand it on unchanged. They find nothing themselves.
rules:
  - { gives: format, call: 'Sprintf|sprintf|format|Format', receiver: '^(|fmt|util|String|string|MessageFormat)$', name: '0' }
  - { gives: format, call: 'format|formatted', not_receiver: '^(|fmt|util|String|string|MessageFormat)$', name: $receiver }
  - gives: value
    call: 'to_string|to_owned|String|toString|ToString|to_s|toUri|toUriString|toURL|into|clone|as_str|unwrap|expect|freeze|trim|Trim|strip|rstrip|TrimEnd|trimEnd|chomp|build|buildAndExpand|queryParam|encode'
    receiver: '.'
    not_receiver: '(?i)jwt|json'
    name: $receiver
  - { gives: value, call: 'URL|URI|Uri|Url', has: '1', languages: [javascript], name: 1+0 }
  - { gives: value, call: 'URL|URI|Uri|Url|urljoin|url_join', has: '1', languages: [python, java, kotlin, csharp], name: 0+1 }
  - { gives: value, call: 'URL|URI|Uri|Url|str|String|encodeURI|rtrim|trim', lacks: '1', not_receiver: '.', name: '0' }
  - { gives: value, call: 'create|parse|Parse|from|fromHttpUrl|fromUriString|TrimRight|TrimSuffix|freeze', receiver: '^(URI|Url|url|Uri|String|UriComponentsBuilder|strings|Object)$', name: '0' }
  - { gives: value, call: 'JoinPath|Join|join', receiver: '^(url|path|URI)$', name: "0+'/'+1+'/'+2|0+'/'+1" }
  - { gives: value, call: 'path|concat', receiver: 'UriComponentsBuilder|"', name: $receiver+0 }
  - { gives: value, call: '', languages: [csharp], lacks: '1', name: '0' }
  - { gives: value, call: 'listOf|arrayOf|setOf|asList|singletonList|singleton|vec', name: $args }
  - { gives: value, call: of, receiver: '^(List|Set)$', name: $args }
  - { gives: value, call: 'unwrap_or|unwrap_or_else|orElse', name: $receiver }
  - { gives: value, annotation: 'Value', name: '0' }
  - { gives: value, annotation: 'ConfigProperty', name: "'${'+name+':'+defaultValue+'}'|'${'+name+'}'" }
  - { gives: value, call: 'Field', languages: [python], name: 'default|0' }
  - { gives: value, call: URL, languages: [go], name: "'http://'+Host+Path|'http://'+Host" }
  - { gives: value, call: 'PathEscape|encodeURIComponent|EscapeDataString|rawurlencode|quote', name: '0' }
  - { gives: value, call: concat, languages: [java, kotlin], receiver: '^[a-z]', name: $receiver+0 }
examples:
  - file: client.go
    code: |
      package client
      const host = "http://stock:8080"
      func level(sku string) { http.Get(fmt.Sprintf("%s/levels/%s?all=1", host, sku)) }
    finds: ['call GET http://stock:8080/levels/{sku}?all=1']
  - file: client.py
    code: |
      BASE = "http://stock"
      def one(sku):
          requests.get("{}/levels/{sku}".format(BASE.rstrip("/"), sku=sku))
          requests.delete("%s/holds/%s" % (BASE, sku))
    finds: ['call GET http://stock/levels/{sku}', 'call DELETE http://stock/holds/{sku}']
