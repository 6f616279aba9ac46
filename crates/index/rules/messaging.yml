# Cloud queues, NATS, Redis and MQTT, buses of typed messages, and wrappers around any of them.
frameworks:
  NATS: [nats, nats-py, github.com/nats-io/nats.go]
  MassTransit: [MassTransit*]
rules:
  - { gives: send, call: 'send_message|sendMessage|SendMessage(?:Command|Input|Request)|publish|Publish(?:Command|Input|Request)', when: &aws [QueueUrl, TopicArn], name: QueueUrl|TopicArn }
  - { gives: receive, call: 'receive_message|receiveMessage|ReceiveMessage(?:Command|Input|Request)', when: *aws, name: QueueUrl }
  - { gives: receive, annotation: 'SqsListener|Topic|StreamListener', when: [SqsListener, Dapr, StreamListener], name: '1|0' }
  - { gives: send, call: 'PublishEventAsync|publish_event|PublishEvent', when: [dapr, Dapr], name: 'topic_name|1' }
  - { gives: send, call: 'CreateSender|createSender|get_(?:queue|topic)_sender', when: [ServiceBus], name: 'queue_name|topic_name|0' }
  - { gives: receive, call: '[Cc]reate(?:Processor|Receiver)|get_(?:queue|subscription)_receiver', when: [ServiceBus], name: 'queue_name|topic_name|0' }
  - { gives: send, call: 'publish|publishMessage', receiver: '\.topic\(', when: [pubsub], name: topic.0 }
  - { gives: send, call: 'xadd|xAdd|XAdd', when: [xadd, xAdd, XAdd], name: 'Stream|0' }
  - { gives: receive, call: 'xgroup_create|xGroupCreate|XGroupCreate\w*', when: [xgroup_create, GroupCreate], like: '^\w', name: 'name|0' }

  - { gives: send, weak: true, call: '(?i)_?(?:publish|produce)_?(?:event|message|json|async)?|emit_?[eE]vent', when: &any [ublish, roduce, ubscribe, emitEvent, emit_event], like: '^[\w$]', name: 'topic|subject|channel|0' }
  - { gives: receive, weak: true, call: '(?i)(?:p|queue|chan|pull)?_?subscribe(?:_?to|sync|async)?', when: *any, like: '^[\w$]', name: 'topic|subject|channel|0' }
  - { gives: send, weak: true, call: Publish, languages: [go], when: *any, has: '2', name: '1' }
  - { gives: receive, weak: true, call: 'P?Subscribe', languages: [go], when: *any, like: '^[\w$]', name: '1' }

  - { gives: receive, call: 'AddSubscription|Subscribe(?:Async)?', languages: [csharp], when: [AddSubscription, 'Subscribe<', 'SubscribeAsync<'], name: $type }
  - { gives: receive, text: '[:,]\s*(?:IConsumer|IHandleMessages|IAmStartedByMessages)<(\w+)>', languages: [csharp], when: ['IConsumer<', IHandleMessages, IAmStartedBy], name: $1 }
  - { gives: send, call: 'Publish|PublishAsync|Send', receiver: '(?i)bus|endpoint|context|publisher|session', languages: [csharp], when: [Publish, '.Send'], like: '^[A-Z]\w+$', name: '$type|0:type', replace: [['^(Integration|Domain)?Event$', "''"]] }
  - { gives: send, weak: true, text: '\bnew (\w+(?:Event|Message))\s*[({]', languages: [csharp], when: [Event, Message], name: $1 }
examples:
  - file: bus.ts
    code: |
      nats.publish('order.paid', data);
      redis.subscribe('user.created', handle);
      clicks.subscribe((click) => count(click));
      sqs.send(new SendMessageCommand({ QueueUrl: 'labels' }));
    finds: ['send order.paid', 'receive user.created', 'send labels']
  - file: Bus.cs
    code: |
      class Mailer : IConsumer<OrderPaid> {
          async Task Consume(ConsumeContext<OrderPaid> context) { await context.Publish(new MailSent(1)); }
          void Configure() { bus.AddSubscription<UserCreated, Welcome>(); }
      }
    finds: ['receive OrderPaid', 'send MailSent', 'receive UserCreated']
