#include "catalog/migrations.h"
#include "catalog/schema.h"
#include "common/format.h"

namespace moulin::catalog {

void ToVersion4(Connection& connection, Dialect dialect) {
  constexpr const char* kRefusal = "only Moulin may write a table that it keeps equal to its source";
  const std::string owned = InDialect(R"sql( FROM moulin_tables t, moulin_checkpoints c
  WHERE lower(db) = lower(OLD.table_namespace $ASCII) AND lower(t.name) = lower(OLD.table_name $ASCII)
    AND dropped_at IS NULL AND base_metadata = OLD.metadata_location AND c.name = 'owns/' || t.id)sql",
                                      dialect);
  constexpr const char* kTrigger = "CREATE TRIGGER moulin_guard_owned BEFORE UPDATE ON iceberg_tables";
  if (dialect == Dialect::kSqlite) {
    connection.Execute(Formatted("{} WHEN OLD.catalog_name = 'moulin' BEGIN SELECT RAISE(ABORT, '{}'){}; END", kTrigger,
                                 kRefusal, owned));
    return;
  }
  connection.Execute("SELECT set_config('search_path', quote_ident(current_schema()), true)");
  connection.Execute(Formatted(
      "CREATE FUNCTION moulin_guard_owned() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$"
      "BEGIN PERFORM moulin_refuse('{}'){}; RETURN coalesce(NEW, OLD); END $$",
      kRefusal, owned));
  connection.Execute(
      Formatted("{} FOR EACH ROW WHEN (OLD.catalog_name = 'moulin') EXECUTE FUNCTION moulin_guard_owned()", kTrigger));
}

}  // namespace moulin::catalog
