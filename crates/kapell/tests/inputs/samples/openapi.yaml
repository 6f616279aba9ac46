openapi: 3.0.0
info: { title: Crème, version: "1" }
paths:
  /dishes/{id}:
    get:
      responses:
        "200": { description: A dish }
