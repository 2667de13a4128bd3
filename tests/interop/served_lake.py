"""A lake as other engines really meet it: its warehouse is in a bucket, and its server wants a login."""

import pytest

from support.servers.cloud import KEY_ID, REGION, SECRET, Bucket, Proxy, minio

USER, PASSWORD = "engine", "engine-7c41f09b2d6e"
# For a test whose warehouse is a folder.
in_folder = pytest.mark.parametrize("warehouse_kind", ["folder"])
in_both_warehouses = pytest.mark.parametrize("warehouse_kind", ["bucket", "folder"])


class ServedLake:
    def __init__(self, lake, warehouse_kind):
        self.lake, self.storage = lake, minio().url
        if warehouse_kind == "bucket":
            self.bucket = Bucket(minio())
            lake.warehouse = f"s3://{self.bucket.name}/warehouse"
            # Only Moulin gets these, so an engine has no more than the settings that its guide gives.
            variables = [f"AWS_ENDPOINT_URL={self.storage}", f"AWS_REGION={REGION}"]
            variables += [f"AWS_ACCESS_KEY_ID={KEY_ID}", f"AWS_SECRET_ACCESS_KEY={SECRET}"]
            command = lake.command
            lake.command = lambda *arguments: ["env", *variables, *command(*arguments)]
        self.sql = lake.session().rows
        self.sql(f"""CREATE USER {USER} PASSWORD '{PASSWORD}';
            GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON DATABASE main TO {USER}""")
        self.server = lake.serve()
        self.uri = f"http://127.0.0.1:{self.server.port}"

    def allow_only(self, privileges):
        self.sql(f"REVOKE ALL ON DATABASE main FROM {USER}; GRANT {privileges} ON DATABASE main TO {USER}")

    def give(self, table):
        """Only its owner alters a table."""
        self.sql(f"GRANT OWNERSHIP ON TABLE {table} TO {USER}")

    def iceberg_settings(self):
        """For a catalog of Iceberg's Java library."""
        return {
            "uri": self.uri,
            "rest.auth.type": "oauth2",
            "oauth2-server-uri": f"{self.uri}/v1/oauth/tokens",
            "credential": f"{USER}:{PASSWORD}",
            "s3.endpoint": self.storage,
            "s3.path-style-access": "true",
            "s3.access-key-id": KEY_ID,
            "s3.secret-access-key": SECRET,
            "client.region": REGION,
            "cache-enabled": "false",
        }


class Relay(Proxy):
    """Stands between an engine and the catalog, so that a test can act between a statement's load and its commit."""

    def __init__(self, server):
        super().__init__(server)
        self.handle, self.waiting, self.loaded = self.relay, None, False

    def meanwhile(self, action):
        """Runs `action` once, before the first request about a table that follows the engine's next load."""
        self.waiting, self.loaded = action, False

    def relay(self, request):
        if self.waiting and "/tables/" in request.path:
            if self.loaded:
                action, self.waiting = self.waiting, None
                action()
            self.loaded = True
        return self.forward(request)
