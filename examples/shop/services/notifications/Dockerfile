FROM python:3.13-slim
WORKDIR /app
COPY pyproject.toml .
COPY notifications notifications
RUN pip install .
CMD ["python", "-m", "notifications.worker"]
