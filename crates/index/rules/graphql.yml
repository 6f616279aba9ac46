# Schemas and operations inside source code, and code-first resolvers.
frameworks:
  GraphQL: [graphql, '@apollo/*', graphene, strawberry-graphql, ariadne, spring-boot-starter-graphql, github.com/99designs/gqlgen, HotChocolate*, async-graphql]
rules:
  - gives: graphql
    text: '(?:gql|graphql)\s*\(?\s*`()|(?:`|"|''|<<~\w+)\s*(?:#graphql\s*)?((?:query|mutation|subscription)\s*\w*\s*(?:\(\s*\$|\{\s*\w+\s*[({\n])|(?:extend )?type \w+ \{\s)'
    when: [gql, raphql, raphQL, 'mutation ', 'query {', '($', 'type Query']
  - { gives: graphql-field, annotation: 'Query|Mutation|Subscription', languages: [javascript], when: ['@Resolver'], has: $handler|0, name: "$name+' '+name|$name+' '+$declared", replace: &lower [['^Query', "'query'"], ['^Mutation', "'mutation'"], ['^Subscription', "'subscription'"]] }
  - { gives: graphql-field, annotation: '(?:Dgs)?(Query|Mutation|Subscription)(?:Mapping)?', languages: [java, kotlin], when: [graphql], name: "$1+' '+0|$1+' '+name|$1+' '+$declared", replace: *lower }
  - { gives: graphql-field, annotation: 'field|mutation|subscription', languages: [python], when: [strawberry], receiver: strawberry, like: '^(Query|Mutation|Subscription) ', name: "$class+' '+$declared", replace: *lower }
  - { gives: graphql-field, text: 'def resolve_(\w+)', inside: '(?m)^class Query\b.*\n(?:[ \t\r].*\n|\n)*', languages: [python], when: [graphene], name: "'query '+$1" }
  - { gives: graphql-field, call: field, languages: [ruby], when: [QueryType, MutationType], like: '^(Query|Mutation)Type ', name: "$class+' '+0", replace: [['^QueryType', "'query'"], ['^MutationType', "'mutation'"]] }
  - { gives: graphql-field, text: '(?m)^\s+(\w+) = \w+\.Field\(', inside: '(?m)^class Mutation\b.*\n(?:[ \t\r].*\n|\n)*', languages: [python], when: [graphene], name: "'mutation '+$1" }
  - { gives: graphql-field, text: &method 'public [^=({;]*? (?:Get)?(\w+?)(?:Async)?\(', inside: '(?ms)class \w*Quer(?:y|ies)\b.*?^\}', languages: [csharp], when: &chocolate [HotChocolate, '[QueryType', '[MutationType', '[UsePaging', '[UseFiltering'], name: "'query '+$1" }
  - { gives: graphql-field, text: *method, inside: '(?ms)class \w*Mutations?\b.*?^\}', languages: [csharp], when: *chocolate, name: "'mutation '+$1" }
  - { gives: graphql-field, text: &function '\bfn (\w+)', inside: '(?ms)^impl \w*Query\w* \{.*?^\}', languages: [rust], when: &object ['#[Object', graphql_object], name: "'query '+$1" }
  - { gives: graphql-field, text: *function, inside: '(?ms)^impl \w*Mutation\w* \{.*?^\}', languages: [rust], when: *object, name: "'mutation '+$1" }
examples:
  - file: schema.ts
    code: |
      const typeDefs = gql`
        type Order { id: ID! }
        type Query { order(id: ID!): Order, orders: [Order!]! }
      `;
      const PAY = gql`mutation Pay($id: ID!) { paid: pay(id: $id) { id ...Rest } }`;
      const label = "query failed {code}";
    finds: ['graphql-field query order', 'graphql-field query orders', 'graphql-use mutation pay']
  - file: Orders.java
    code: |
      import org.springframework.graphql.data.method.annotation.*;
      class Orders { @QueryMapping Order orderById(String id) { return null; } }
    finds: ['graphql-field query orderById']
  - file: schema.py
    code: |
      class Query:
          @strawberry.field
          def orders(self): ...
      class Order:
          @strawberry.field
          def total(self): ...
      client.execute("""query { tags { name } }""")
    finds: ['graphql-field query orders', 'graphql-use query tags']
  - file: schema.rs
    code: |
      #[Object]
      impl QueryRoot {
          async fn order(&self) -> Order { find() }
      }
      impl Order { fn total(&self) {} }
    finds: ['graphql-field query order']
