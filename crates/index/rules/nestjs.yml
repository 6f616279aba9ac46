languages: [javascript]
frameworks:
  NestJS: ['@nestjs/core', '@nestjs/common']
when: ['@nestjs', Controller]
rules:
  - { gives: route, annotation: 'Get|Post|Put|Patch|Delete|Head|Options|All', name: "0|''", method: $name, base: "'v'+@Version.0+'/'+^Controller.path|'v'+@Version.0+'/'+^Controller.0|'v'+^Controller.version+'/'+^Controller.path|^Controller.path|^Controller.0|^JsonController.0" }
  - { gives: prefix, call: setGlobalPrefix, name: '0' }
  - { gives: receive, annotation: 'EventPattern|Processor', name: '0' }
  - { gives: answer, annotation: MessagePattern, name: 'cmd|0' }
  - { gives: receive, annotation: RabbitSubscribe, name: 'routingKey|exchange' }
  - { gives: send, call: emit, receiver: &client 'Client(Proxy|Kafka|RMQ)', name: 'cmd|0' }
  - { gives: ask, call: send, receiver: *client, name: 'cmd|0' }
  - { gives: rpc-server, annotation: 'GrpcMethod|GrpcStreamMethod', name: '0' }
  - { gives: rpc-client, call: getService, name: '0' }
examples:
  - file: users.controller.ts
    code: |
      @Controller('users')
      export class Users {
        constructor(private readonly bus: ClientProxy) {}
        @Get(':id')
        one(@Param('id') id: string) {}
        @Post()
        create(@Res() res) { this.bus.emit('user.created', {}); res.send('OK'); }
        @EventPattern('order.paid')
        paid() {}
        @MessagePattern({ cmd: 'user.find' })
        find() { return this.bus.send('roles.list', {}); }
      }
      app.setGlobalPrefix('api');
    finds: ['route GET /api/users/{id}', 'route POST /api/users', 'send user.created', 'receive order.paid', 'answer user.find', 'ask roles.list']
