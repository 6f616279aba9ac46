# Database tables, in SQL and in the models of the usual ORMs.
frameworks:
  Prisma: [prisma, '@prisma/client']
  TypeORM: [typeorm]
  SQLAlchemy: [sqlalchemy, flask-sqlalchemy]
  Entity Framework: [Microsoft.EntityFrameworkCore*]
rules:
  - { gives: table-define, text: '(?i)\bcreate table (?:if not exists )?(?:["`\[]?\w+["`\]]?\.)?["`\[]?(\w+)', when: [CREATE TABLE, create table], name: $1 }
  - { gives: table-use, text: '\b(?:INSERT INTO|DELETE FROM)\s+(?:\w+\.)?["`]?([a-zA-Z]\w+)|\bUPDATE\s+(?:\w+\.)?["`]?(\w+)["`]?\s+SET\b', when: [INSERT INTO, DELETE FROM, 'UPDATE '], name: $1|$2 }
  - { gives: table-use, weak: true, text: '\b(?:FROM|JOIN)\s+(?:\w+\.)?["`]?([a-zA-Z]\w+)', when: [SELECT], name: $1 }
  - { gives: table-define, text: '(?:__tablename__|db_table|\$table|self\.table_name)\s*=\s*["''](\w+)', when: [__tablename__, db_table, '$table =', table_name], name: $1 }
  - { gives: table-define, text: '(?:@Table|@Entity|\[Table|\.ToTable|@@map|Schema::create|\bcreate_table|createTable)[ (]\s*(?:\{?\s*name\s*[=:]\s*)?["'':](\w+)', when: ['Table(', '@Entity(', '@@map', 'Schema::create', create_table], name: $1 }
examples:
  - file: store.py
    code: |
      from typing import Any
      class Order(Base):
          __tablename__ = "orders"
      db.execute("SELECT * FROM users JOIN shop.carts ON true")
      db.execute("UPDATE stock SET level = 0")
    finds: ['table-define orders', 'table-use users', 'table-use carts', 'table-use stock']
  - { file: schema.sql, code: "-- CREATE TABLE old (id int);\nCREATE TABLE IF NOT EXISTS public.users (id int);", finds: ['table-define users'] }
