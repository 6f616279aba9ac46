# Task queues: a task that is sent and has no handler is lost.
frameworks:
  Celery: [celery]
  BullMQ: [bullmq, bull]
  Sidekiq: [sidekiq]
rules:
  - { gives: enqueue, call: 'send_task|signature', languages: [python], when: [send_task, celery.signature], name: 'name|0' }
  - { gives: handle, annotation: 'task|shared_task', languages: [python], when: ['.task(', shared_task], name: name }
  - { gives: handle, weak: true, annotation: 'task|shared_task', languages: [python], when: ['.task', shared_task], file: '^(?:src/)?(.*)\.py$', lacks: name, name: "$1+'.'+$declared", replace: [['/', "'.'"]] }
  - { gives: enqueue, call: Queue, languages: [javascript], when: [bullmq], name: '0' }
  - { gives: handle, call: Worker, languages: [javascript], when: [bullmq], name: '0' }
  - { gives: enqueue, call: push, receiver: Sidekiq, languages: [ruby], when: ['Sidekiq::Client'], name: class }
  - { gives: handle, text: 'class (\w+)\s+include Sidekiq::(?:Job|Worker)', languages: [ruby], when: ['Sidekiq::'], name: $1 }
  - { gives: enqueue, call: NewTask, receiver: asynq, languages: [go], when: [asynq], name: '0' }
  - { gives: handle, call: 'HandleFunc|Handle', like: '^\w', languages: [go], when: [asynq], name: '0' }
examples:
  - file: tasks.py
    code: |
      class Names:
          RESIZE = "resize-image"
      @celery.task(bind=True, name="scan-upload")
      def scan(self):
          name = "upload-clean"
          if infected:
              name = "upload-infected"
          celery.send_task(name=name)
          celery.send_task(Names.RESIZE)
      @celery.task
      def local(): ...
    finds: ['handle scan-upload', 'handle tasks.local', 'enqueue upload-clean', 'enqueue upload-infected', 'enqueue resize-image']
