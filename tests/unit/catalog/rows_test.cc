#include "catalog/rows.h"

#include "catalog/schema.h"
#include "support/test_lake.h"

namespace moulin::testing {
namespace {

using catalog::RowLayout;
using catalog::RowValues;
using ::testing::IsEmpty;

class CatalogRows : public LakeTest {
 protected:
  /// Gives every table of the catalog a row.
  void SetUp() override {
    storage::WriteObject(store_, "file://" + folder_.Path("in/1.csv"), "id\n1\nbad\n");
    Sql(
        Formatted("CREATE VOLUME files LOCATION {}; CREATE TABLE t (id INT PRIMARY KEY) {}; CREATE STREAM s ON t; "
                  "COPY INTO t FROM VOLUME files USING CSV ON_ERROR = CONTINUE",
                  QuoteString(folder_.Path("in")), kWithBinlog));
    Lake().Catalog().Commit([&](catalog::Writer& writer) {
      writer.PutCheckpoint(writer.FindTable({"main", "t"})->id, "place", "42");
      writer.AddQueryBatch(ObjectId(), "[]", clock_.Now(), 1000);
      writer.AddGarbage("file:///nothing", INT64_MAX);
    });
    connection_ = Lake().Catalog().GetBackend().Connect();
  }
  void TearDown() override {
    connection_.reset();
    LakeTest::TearDown();
  }

  std::unique_ptr<catalog::Connection> connection_;
};

TEST_F(CatalogRows, EveryTableButThoseOfMarkersAndInlinedRowsHasALayoutWithAllItsColumns) {
  std::set<std::string> known = {"iceberg_tables", "iceberg_namespace_properties", "moulin_commits",
                                 "moulin_inlined_rows"};
  for (const RowLayout* layout : catalog::AllRowLayouts()) {
    known.insert(layout->table);
    std::vector<std::string> columns;
    for (catalog::Row& row : connection_->Query("SELECT name FROM pragma_table_info(?)", {layout->table}))
      columns.push_back(row.Text());
    EXPECT_EQ(Join(columns, " "), Join(layout->columns, " ") + " checksum");
  }
  EXPECT_THAT(catalog::CatalogTables(), ::testing::UnorderedElementsAreArray(known));
}

TEST_F(CatalogRows, AChangedBitInAnyColumnIsFoundAndPutBack) {
  const std::set<std::string> unsummed = {"moulin_tables.version", "moulin_events.id", "moulin_garbage.id"};
  int tried = 0;
  for (const RowLayout* layout : catalog::AllRowLayouts()) {
    const RowValues row = connection_->Query(layout->select + "WHERE checksum <> 0").at(0).Cells();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string column = i < layout->columns.size() ? layout->columns[i] : "checksum";
      SCOPED_TRACE(layout->table + "." + column);
      catalog::SqlValue changed = row[i];
      if (auto* number = std::get_if<int64_t>(&changed)) *number ^= 4;
      if (auto* text = std::get_if<std::string>(&changed); text != nullptr && !text->empty()) text->back() ^= 1;
      if (changed == row[i] || unsummed.contains(layout->table + "." + column)) continue;

      connection_->BeginWrite();
      connection_->Execute(Formatted("UPDATE {} SET {} = ? WHERE checksum = ?", layout->table, column),
                           {changed, row.back()});
      catalog::Writer writer(*connection_);
      EXPECT_EQ(writer.Damage(true).size(), 1);
      EXPECT_EQ(writer.Repair(catalog::Dialect::kSqlite, false).at(0).outcome, catalog::RepairedRow::Outcome::kMended);
      EXPECT_THAT(writer.Damage(true), IsEmpty());
      EXPECT_EQ(connection_->Query(layout->select + "WHERE checksum = ?", {row.back()}).at(0).Cells(), row);
      connection_->Rollback();
      ++tried;
    }
  }
  EXPECT_GT(tried, 75);
}

TEST_F(CatalogRows, ACheckpointWhoseKeyHasChangedIsNotTakenForNone) {
  const ObjectId table = Lake().Catalog().Snapshot()->FindTable({"main", "t"})->id;
  for (const std::string change : {"name = 'plaCe'", "owner_id = owner_id + 1", "body = '43'"}) {
    connection_->BeginWrite();
    connection_->Execute("UPDATE moulin_checkpoints SET " + change);
    catalog::Reader reader(*connection_);
    EXPECT_THAT([&] { reader.Checkpoint(table, "place"); },
                ::testing::ThrowsMessage<CorruptError>(::testing::HasSubstr("a checkpoint of table main.t")));
    EXPECT_EQ(reader.Checkpoint(table, "other"), "");
    connection_->Rollback();
  }
}

}  // namespace
}  // namespace moulin::testing
