frameworks:
  Kafka: [kafkajs, kafka-python, confluent-kafka, aiokafka, spring-kafka, kafka-clients, github.com/IBM/sarama, github.com/Shopify/sarama, github.com/segmentio/kafka-go, Confluent.Kafka, rdkafka, karafka]
when: [kafka, Kafka, sarama, roducer, onsumer]
rules:
  - { gives: send, call: 'send|sendBatch|send_and_wait|produce|Produce|ProduceAsync|produce_async|produce_sync', receiver: '(?i)producer|kafka', like: &topic '^[\w.$-]', name: 'topic|0' }
  - { gives: send, call: 'ProducerRecord|ProducerMessage|Writer|WriterConfig|TopicPartition|Message|Record', languages: [go], name: Topic }
  - { gives: send, call: 'ProducerRecord', languages: [java, kotlin], name: '0' }
  - { gives: send, call: to, receiver: 'Record$|(?i)stream', name: '0' }
  - { gives: receive, call: 'subscribe|Subscribe|SubscribeTopics|ConsumePartition', receiver: '(?i)^$|consumer|kafka', name: 'topics|topic|0' }
  - { gives: receive, call: '(?:AIO)?KafkaConsumer', languages: [python], has: '0', name: $args }
  - { gives: receive, call: ReaderConfig, name: Topic|GroupTopics }
  - { gives: receive, call: Consume, languages: [go], when: [sarama], name: '1' }
  - { gives: receive, call: stream, receiver: '(?i)builder', name: '0' }
  - { gives: receive, annotation: KafkaListener, name: topics }
  - { gives: receive, call: 'topic|subscribes_to', languages: [ruby], when: [Karafka, Racecar], not_receiver: '.', name: '0' }
  - { gives: receive, call: ConsumeTopics, name: $args }
  - { gives: receive, weak: true, annotation: Incoming, when: [reactive.messaging], name: '0' }
  - { gives: send, weak: true, annotation: 'Outgoing|Channel', when: [reactive.messaging], name: '0' }
examples:
  - file: bus.js
    code: |
      const TOPICS = { paid: 'order.paid' };
      producer.send({ topic: TOPICS.paid, messages });
      consumer.subscribe({ topics: ['user.created', 'user.deleted'] });
      res.send('OK');
    finds: ['send order.paid', 'receive user.created', 'receive user.deleted']
  - file: Bus.java
    code: |
      class Bus {
          @KafkaListener(topics = "${topics.paid:order.paid}", groupId = "mail")
          void paid() { kafkaTemplate.send("mail.sent", event); }
      }
    finds: ['receive order.paid', 'send mail.sent']
  - file: bus.go
    code: |
      package bus
      const topic = "order.paid"
      var reader = kafka.NewReader(kafka.ReaderConfig{Topic: topic})
      var message = &sarama.ProducerMessage{Topic: "stock.held"}
    finds: ['receive order.paid', 'send stock.held']
