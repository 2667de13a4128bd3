#include "catalog/migrations.h"
#include "catalog/schema.h"

namespace moulin::catalog {

void ToVersion3(Connection& connection, Dialect dialect) {
  connection.Execute(InDialect("ALTER TABLE moulin_tables ADD COLUMN inlined $INT NOT NULL DEFAULT 0", dialect));
  connection.Execute(
      InDialect("CREATE TABLE moulin_inlined_rows (table_id $INT NOT NULL, txn $INT NOT NULL, checksum $INT NOT NULL, "
                "body $BYTES NOT NULL, PRIMARY KEY (table_id, txn))",
                dialect));
}

}  // namespace moulin::catalog
