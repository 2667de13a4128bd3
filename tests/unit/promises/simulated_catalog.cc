#include "promises/simulated_catalog.h"

#include <sqlite3.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <ranges>

#include "catalog/move/copy_rows.h"
#include "catalog/postgres/postgres_backend.h"
#include "catalog/schema.h"
#include "catalog/sqlite/sqlite_backend.h"

namespace moulin::testing {
namespace {

class SimulatedSqlite final : public SimulatedCatalog {
 public:
  explicit SimulatedSqlite(std::string folder) : folder_(std::move(folder)) {
    std::filesystem::create_directories(folder_);
  }

  std::unique_ptr<catalog::Backend> Open() const override { return catalog::OpenSqlite(folder_); }

  std::function<void()> Save() const override {
    const std::string path = folder_ + "/catalog.db";
    const Database saved = OpenDatabase(":memory:");
    Copy(OpenDatabase(path), saved);
    return [saved, path] { Copy(saved, OpenDatabase(path)); };
  }

 private:
  using Database = std::shared_ptr<sqlite3>;

  static Database OpenDatabase(const std::string& path) {
    sqlite3* opened = nullptr;
    sqlite3_open(path.c_str(), &opened);
    sqlite3_busy_timeout(opened, kMinute);
    sqlite3_exec(opened, "PRAGMA synchronous = OFF", nullptr, nullptr, nullptr);
    return {opened, sqlite3_close};
  }

  static void Copy(const Database& from, const Database& to) {
    sqlite3_backup* backup = sqlite3_backup_init(to.get(), "main", from.get(), "main");
    const bool done = sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    sqlite3_backup_finish(backup);
    if (!done) throw BugError("cannot copy the catalog: {}", sqlite3_errmsg(to.get()));
  }

  std::string folder_;
};

class SimulatedPostgres final : public SimulatedCatalog {
 public:
  explicit SimulatedPostgres(std::string url)
      : url_(std::move(url)), backend_(catalog::OpenPostgres(url_, true)), connection_(backend_->Connect()) {
    Replace({});
  }

  std::unique_ptr<catalog::Backend> Open() const override { return catalog::OpenPostgres(url_, true); }

  std::function<void()> Save() const override {
    RowsByTable rows;
    connection_->BeginRead();
    for (const std::string& table : catalog::CatalogTables()) {
      rows[table] = connection_->Query("SELECT *" + catalog::RowsOf(table));
    }
    connection_->Rollback();
    return [this, rows] { Replace(rows); };
  }

 private:
  using RowsByTable = std::map<std::string, std::vector<catalog::Row>>;

  void Replace(RowsByTable rows) const {
    const std::vector<std::string> tables = catalog::CatalogTables();
    connection_->BeginWrite();
    for (const std::string& table : tables | std::views::reverse)
      connection_->Execute("DELETE" + catalog::RowsOf(table));
    for (const std::string& table : tables) catalog::InsertRows(*connection_, table, rows[table]);
    connection_->Commit();
    connection_->Rollback();
  }

  std::string url_;
  std::unique_ptr<catalog::Backend> backend_;
  std::unique_ptr<catalog::Connection> connection_;
};

}  // namespace

std::unique_ptr<SimulatedCatalog> SimulatedCatalog::Make(const std::string& folder) {
  if (const char* url = std::getenv("MOULIN_SWEEP_POSTGRES")) return std::make_unique<SimulatedPostgres>(url);
  return std::make_unique<SimulatedSqlite>(folder);
}

}  // namespace moulin::testing
