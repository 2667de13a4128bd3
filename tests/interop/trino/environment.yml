# For ./dev test --trino. Goes to .env/trino.
dependencies:
  - trino-server=434
