services:
  gateway:
    build: services/gateway
    ports: ["8080:8080"]
    environment:
      AUTH_URL: http://auth:4000
      ORDERS_URL: http://orders:5000
      JWT_SECRET: ${JWT_SECRET:-local-development}
    depends_on: [auth, orders]
  auth:
    build: services/auth
    environment:
      JWT_SECRET: ${JWT_SECRET:-local-development}
      DEMO_PASSWORD: ${DEMO_PASSWORD:-demo}
  orders:
    build: services/orders
    environment:
      PAYMENTS_URL: http://payments:6000
      AMQP_URL: amqp://broker
      JWT_SECRET: ${JWT_SECRET:-local-development}
    depends_on: [payments, broker]
  payments:
    build: services/payments
  notifications:
    build: services/notifications
    restart: on-failure
    environment:
      AMQP_URL: amqp://broker
      SMTP_HOST: mail
    depends_on: [broker, mail]
  broker:
    image: rabbitmq:4
  mail:
    image: axllent/mailpit
