# Crème
services:
  kitchen:
    build: ./orders
  web:
    build: ./web
    environment:
      - ORDERS_URL=http://kitchen:8080
