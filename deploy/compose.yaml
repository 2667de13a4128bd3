# Moulin with its catalog in PostgreSQL and its tables in MinIO. See docs/guides/deployment.md.
name: moulin

services:
  moulin:
    build: { context: .., dockerfile: deploy/Dockerfile }
    platform: linux/amd64
    command:
      - --warehouse=s3://lake/warehouse
      - serve
      - --http=0.0.0.0:8181
      - --flight=0.0.0.0:8815
      - --postgres=0.0.0.0:5433
      - --allow-root=s3://lake/inbox
    environment:
      MOULIN_LAKE: postgresql://moulin@postgres/moulin
      MOULIN_TOKENS: ${MOULIN_TOKENS:?give read-write:TOKEN}
      PGPASSWORD: ${POSTGRES_PASSWORD:?give a password}
      AWS_ENDPOINT_URL_S3: http://minio:9000
      AWS_ACCESS_KEY_ID: moulin
      AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?give a password of 8 or more characters}
      AWS_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: "true"
    ports: ["127.0.0.1:8181:8181", "127.0.0.1:8815:8815", "127.0.0.1:5433:5433"]
    depends_on:
      postgres: { condition: service_healthy }
      minio: { condition: service_healthy }
    restart: unless-stopped

  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: moulin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?give a password}
    volumes: ["catalog:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, since the server that makes a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moulin]
      interval: 2s
      retries: 30
    restart: unless-stopped

  minio:
    build: { context: .., dockerfile: deploy/Dockerfile, target: minio }
    platform: linux/amd64
    environment:
      MINIO_ROOT_USER: moulin
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?give a password of 8 or more characters}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    # Engines that use the REST catalog read the files themselves.
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["warehouse:/data"]
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/9000 &&
          printf 'GET /minio/health/cluster HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3 && grep -q ' 200 ' <&3
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  catalog:
  warehouse:
