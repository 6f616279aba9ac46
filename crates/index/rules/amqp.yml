# RabbitMQ and JMS. A message goes by its routing key, or by its exchange when it has none.
frameworks:
  RabbitMQ: [amqplib, pika, aio-pika, spring-boot-starter-amqp, spring-rabbit, github.com/rabbitmq/amqp091-go, github.com/streadway/amqp, RabbitMQ.Client, bunny, lapin, php-amqplib/php-amqplib]
when: [amqp, AMQP, pika, abbit, Bunny, lapin, Jms, basic_, asicPublish, asicConsume, sendToQueue, bindQueue, channel.]
rules:
  - { gives: send, call: 'basic_publish|basicPublish|BasicPublish(?:Async)?', languages: [python, java, kotlin, csharp, rust], name: 'routing_key|1|exchange|0' }
  - { gives: send, call: basic_publish, languages: [php], name: '2|1' }
  - { gives: send, call: 'publish|Publish', receiver: &channel '(?i)^(this\.|\w\.)?(ch|\w*chan(nel)?)\b|amqp', has: '2', name: '1|0' }
  - { gives: send, call: 'PublishWithContext', name: '2|1' }
  - { gives: send, call: publish, languages: [python, ruby], name: routing_key }
  - { gives: enqueue, call: sendToQueue, name: '0' }
  - { gives: send, call: 'convertAndSend|convertSendAndReceive', not_receiver: Simp, has: '2', name: '1|0' }
  - { gives: send, call: 'convertAndSend|convertSendAndReceive', not_receiver: Simp, lacks: '2', has: '1', name: '0' }
  - { gives: receive, weak: true, call: 'basic_consume|basicConsume|BasicConsume(?:Async)?|consume|Consume|queue', receiver: '.', name: 'queue|0' }
  - { gives: receive, call: 'queue_bind|queueBind|bindQueue|QueueBind(?:Async)?', languages: [python, java, kotlin, csharp, javascript, php, rust], name: 'routing_key|2|exchange|1' }
  - { gives: receive, call: QueueBind, languages: [go], name: '1|2' }
  - { gives: receive, call: bind, languages: [python, ruby], name: routing_key }
  - { gives: receive, annotation: 'RabbitListener|JmsListener', name: 'key|queues|destination' }
  - { gives: receive, annotation: QueueBinding, name: key }
  - { gives: receive, call: setQueueNames, name: $args }
  - { gives: receive, weak: true, call: with, receiver: BindingBuilder, when: ['@RabbitListener'], name: '0' }
  - { gives: value, call: QueueDeclare, name: '0' }
  - { gives: value, read: Name, receiver: QueueDeclare, name: $receiver }
  - { gives: receive, call: from_queue, languages: [ruby], when: [Sneakers], name: '0' }
examples:
  - file: bus.py
    code: |
      channel.basic_publish(exchange="shop", routing_key="order.paid", body=body)
      channel.basic_publish(exchange="audit", routing_key="", body=body)
      channel.queue_bind(queue="mail", exchange="shop", routing_key="user.*")
      channel.queue_declare(queue="unused")
    finds: ['send order.paid', 'send audit', 'receive user.*']
  - file: Bus.java
    code: |
      class Bus {
          static final String QUEUE = "labels";
          @RabbitListener(queues = QUEUE) void print() { rabbitTemplate.convertAndSend("shop", "label.printed", label); }
      }
    finds: ['receive labels', 'send label.printed']
