#include "catalog/migrations.h"
#include "catalog/schema.h"

namespace moulin::catalog {

void ToVersion6(Connection& connection, Dialect dialect) {
  for (const std::string table : {"moulin_objects", "moulin_tables", "moulin_jobs"})
    connection.Execute(InDialect("ALTER TABLE " + table + " ADD COLUMN role_id $INT NOT NULL DEFAULT 0", dialect));
  connection.Execute(InDialect(
      "CREATE TABLE moulin_queries (role_id $INT NOT NULL, bytes_through $INT NOT NULL, made_at $INT NOT NULL, "
      "body $TEXT NOT NULL, PRIMARY KEY (role_id, bytes_through))",
      dialect));
  connection.Execute("CREATE INDEX moulin_queries_by_time ON moulin_queries (made_at)");
}

}  // namespace moulin::catalog
