# A server's code names the provider. A stub counts only when one of its methods is called.
frameworks:
  gRPC: [grpc, grpcio, '@grpc/grpc-js', google.golang.org/grpc, grpc-stub, grpc-spring*, Grpc.*, tonic, grpc/grpc]
rules:
  - { gives: rpc-server, text: '\bRegister(\w+)Server\(', languages: [go], when: [Server(], name: $1 }
  - { gives: rpc-server, text: '\bNew(\w+)Handler\(', languages: [go], when: [connect.], weak: true, name: $1 }
  - { gives: rpc-server, text: '\badd_(\w+)Servicer_to_server\(', languages: [python], when: [Servicer_to_server], name: $1 }
  - { gives: rpc-server, text: '(?:extends|:)\s+[\w.]*?(\w+?)(?:Coroutine)?ImplBase\b', languages: [java, kotlin], when: [ImplBase], name: $1 }
  - { gives: rpc-server, text: ':\s*[\w.]*?(\w+)\.\w+Base\b', languages: [csharp], when: [ServerCallContext, Grpc], weak: true, name: $1 }
  - { gives: rpc-server, text: 'addService\(\s*[\w.]*?(\w+)(?:\.service\b|Service\s*,)', languages: [javascript], when: [addService], weak: true, name: $1 }
  - { gives: rpc-server, text: '\b(\w+)Server::(?:new|with_interceptor)\(', languages: [rust], when: [add_service], name: $1 }
  - { gives: rpc-server, text: '(?:<|public)\s+[\w:]*?(\w+)::(?:Callback)?Service\b', languages: [ruby, cpp], when: ['::Service', '::CallbackService'], weak: true, name: $1 }
  - { gives: rpc-client, text: '\bNew(\w+)Client\(', languages: [go], when: [Client(], name: $1 }
  - { gives: rpc-client, text: '\b(\w+)Stub\(', languages: [python], when: [Stub(], name: $1 }
  - { gives: rpc-client, text: '\b(\w+?)Grpc(?:Kt)?\.(?:new)?\w*Stub\b', languages: [java, kotlin], when: [Grpc], name: $1 }
  - { gives: rpc-client, text: '\b(\w+)::(?:New)?Stub\b', languages: [ruby, cpp], when: [Stub], name: $1 }
  - { gives: rpc-client, text: '\b\w+\.(\w+)Client[\s>(,?]', languages: [csharp], when: [Client], name: $1 }
  - { gives: rpc-client, text: '\bcreate\w*Client\(\s*(\w+?)(?:Definition)?\s*,', languages: [javascript], when: [connectrpc, nice-grpc], name: $1 }
  - { gives: rpc-client, text: '\b(\w+)Client::(?:connect|new|with_interceptor)\(', languages: [rust], when: [_client], name: $1 }
  - { gives: rpc-client, text: 'new\s+[\w.\\]*?(\w+?)(?:Client)?\(', languages: [javascript, php], when: [grpc, Grpc], name: $1 }
  - gives: rpc-call
    call: '\w+'
    when: [grpc, Grpc, Stub, stub, pb., pb2, proto, _client, connectrpc]
    receiver: '(?i)client|stub|service|svc'
    weak: true
    name: $name
  - { gives: rpc-call, call: '\w+', languages: [csharp], when: [Client], receiver: '\.\w+Client$', weak: true, name: $name }
  - { gives: rpc-call, read: '\w+', languages: [javascript], when: [grpc], receiver: '(?i)client', inside: promisify, weak: true, name: $name }
  - { gives: rpc-call, text: '(?i:stub|client)\w*->(\w+)\(', languages: [cpp], when: [Stub], name: $1 }
examples:
  - file: main.go
    code: |
      package main
      func main() {
          pb.RegisterOrdersServer(server, &orders{})
          // pb.RegisterOldServer(server, nil)
          pb.NewStockClient(conn).Hold(ctx, request)
      }
    finds: ['rpc-server Orders', 'rpc-client Stock', 'rpc-call Hold']
  - file: Orders.java
    code: |
      class Orders extends OrdersGrpc.OrdersImplBase {
          StockGrpc.StockBlockingStub stock;
          void place() { stock.hold(request); list.add(1); }
      }
    finds: ['rpc-server Orders', 'rpc-client Stock', 'rpc-call hold']
  - file: server.py
    code: |
      shop_pb2_grpc.add_OrdersServicer_to_server(Orders(), server)
      stock = shop_pb2_grpc.StockStub(channel)
      stock.Hold(request)
    finds: ['rpc-server Orders', 'rpc-client Stock', 'rpc-call Hold']
  - file: server.js
    code: |
      server.addService(shop.Orders.service, { place });
      const client = new shop.Stock(address, grpc.credentials.createInsecure());
      client.hold(request, done);
    finds: ['rpc-server Orders', 'rpc-client Stock', 'rpc-call hold']
  - { file: Orders.cs, code: 'using Grpc.Core; class Service(Stock.StockClient stock) : Orders.OrdersBase {}', finds: ['rpc-server Orders', 'rpc-client Stock'] }
  - { file: main.rs, code: 'fn main() { builder.add_service(OrdersServer::new(orders)); }', finds: ['rpc-server Orders'] }
  - { file: orders.rb, code: "class Server < Shop::Orders::Service\nend", finds: ['rpc-server Orders'] }
  - { file: server.cpp, code: 'class Server final : public shop::Orders::Service {};', finds: ['rpc-server Orders'] }
