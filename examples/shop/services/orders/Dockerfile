FROM python:3.13-slim
WORKDIR /app
COPY pyproject.toml .
COPY orders orders
RUN pip install .
CMD ["flask", "--app", "orders.app", "run", "--host", "0.0.0.0"]
