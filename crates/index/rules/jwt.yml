# The claims that a service puts in a token, and those it reads from one.
when: [jwt, Jwt, JWT, laims, jose, jsonwebtoken]
rules:
  - { gives: claim-issue, call: 'sign|signAsync|encode|SignJWT|MapClaims', receiver: '(?i)jwt|jose|^$', name: 'payload:keys|claims:keys|0:keys' }
  - { gives: claim-issue, call: MapClaims, name: $key }
  - { gives: claim-issue, call: 'sign|signAsync', receiver: '(?i)jwt', has: subject, name: "'sub'" }
  - { gives: claim-issue, call: 'claim|withClaim|Claim', name: '0' }
  - { gives: claim-issue, call: Claim, like: &subject '^(Sub|Subject|NameIdentifier)$', name: '0:last', replace: &sub [['.+', "'sub'"]] }
  - { gives: claim-read, call: 'FindFirst|FindFirstValue', when: [FindFirst], like: *subject, name: '0:last', replace: *sub }
  - { gives: claim-issue, call: put, receiver: '(?i)claims', name: '0' }
  - { gives: claim-issue, field: '\w+', receiver: '(?i)^\$?claims$', name: $name }
  - { gives: claim-issue, call: 'setSubject|withSubject|subject', receiver: '(?i)jwt|claims', has: '0', name: "'sub'" }
  - { gives: claim-read, read: '[a-z_]\w*', receiver: &decoded '(?i)^\$?(\w+\.)?(claims|decoded(_?token)?|jwt_?payload|token_?payload)( |$)|jwt\w*(\.|::)(verify|decode)|JwtPayload|MapClaims|(decode|verify)_?(token|jwt)', name: $name }
  - { gives: claim-read, call: get, receiver: *decoded, name: '0' }
  - { gives: claim-read, call: 'getClaim\w*|FindFirst|FindFirstValue', when: [getClaim, FindFirst], name: '0' }
  - { gives: claim-read, call: getSubject, receiver: '(?i)jwt|claims|token|body', name: "'sub'" }
  - { gives: claim-read, read: Subject, receiver: '(?i)claims', name: "'sub'" }
  - { gives: claim-read, text: &tag 'json:"(\w+)', inside: &struct 'type \w*[cC]laims struct \{[^}]*\}', languages: [go], name: $1 }
  - { gives: claim-issue, text: *tag, inside: *struct, languages: [go], when: [NewWithClaims], name: $1 }
examples:
  - file: token.ts
    code: |
      const token = jwt.sign({ sub: user.id, role: user.role }, secret);
      const payload = jwt.verify(token, secret);
      use(payload.tenant, user.name);
    finds: ['claim-issue sub', 'claim-issue role', 'claim-read tenant']
  - file: auth.py
    code: |
      claims = jwt.decode(token, key)
      user = claims["sub"], claims.get("role"), row["name"]
    finds: ['claim-read sub', 'claim-read role']
  - file: auth.go
    code: |
      package auth
      type Claims struct { Role string `json:"role"`; jwt.RegisteredClaims }
      type User struct { Name string `json:"name"` }
      var fresh = jwt.MapClaims{"sub": id}
    finds: ['claim-read role', 'claim-issue sub']
