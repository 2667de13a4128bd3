import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Prints what PostgreSQL's JDBC driver finds, a line for each fact. */
public class PgJdbcClient {
  static void show(String fact, Object value) {
    System.out.println(fact + ": " + value);
  }

  static List<String> rows(ResultSet result, String... columns) throws SQLException {
    List<String> rows = new ArrayList<>();
    while (result.next()) {
      List<String> values = new ArrayList<>();
      for (String column : columns) values.add(result.getString(column));
      rows.add(String.join("|", values));
    }
    return rows;
  }

  static void describe(DatabaseMetaData meta) throws SQLException {
    String[] kinds = {"TABLE", "VIEW", "MATERIALIZED VIEW"};
    show("product", meta.getDatabaseProductName() + " " + meta.getDatabaseMajorVersion());
    show("catalogs", rows(meta.getCatalogs(), "TABLE_CAT"));
    show("schemas", rows(meta.getSchemas(), "TABLE_SCHEM"));
    show("tables", rows(meta.getTables(null, null, "%", kinds), "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE", "REMARKS"));
    show("escaped", rows(meta.getTables(null, "sales", "by\\_%", null), "TABLE_NAME", "TABLE_TYPE"));
    show("columns",
        rows(meta.getColumns(null, "main", "customers", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE", "REMARKS"));
    show("decimal",
        rows(meta.getColumns(null, "sales", "orders", "amount"), "COLUMN_SIZE", "DECIMAL_DIGITS", "COLUMN_DEF"));
    show("key", rows(meta.getPrimaryKeys(null, "sales", "orders"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME"));
    show("best", rows(meta.getBestRowIdentifier(null, "sales", "orders", 0, true), "COLUMN_NAME"));
    show("indexes",
        rows(meta.getIndexInfo(null, "sales", "orders", false, true), "INDEX_NAME", "COLUMN_NAME", "ASC_OR_DESC"));
    show("foreign",
        rows(meta.getImportedKeys(null, "sales", "orders"), "FK_NAME") + " "
            + rows(meta.getExportedKeys(null, "main", "customers"), "FK_NAME"));
    show("grants",
        rows(meta.getTablePrivileges(null, "main", "customers"), "GRANTEE", "PRIVILEGE")
            .stream()
            .filter(row -> !row.startsWith("admin"))
            .toList());
    show("types",
        rows(meta.getTypeInfo(), "TYPE_NAME", "DATA_TYPE")
            .containsAll(List.of("int4|" + Types.INTEGER, "_text|" + Types.ARRAY)));
    show("routines",
        rows(meta.getFunctions(null, "main", "%"), "FUNCTION_NAME") + " "
            + rows(meta.getProcedures(null, "main", "%"), "PROCEDURE_NAME") + " "
            + rows(meta.getUDTs(null, null, "%", null), "TYPE_NAME"));
    show("keywords", Arrays.asList(meta.getSQLKeywords().split(",")).contains("qualify"));
    show("limits", meta.getMaxColumnsInIndex() + " " + meta.getMaxTableNameLength());
  }

  static void query(Connection connection) throws SQLException {
    show("session", connection.getCatalog() + " " + connection.getSchema() + " " + connection.isValid(10));
    show("snapshots", connection.getTransactionIsolation() == Connection.TRANSACTION_REPEATABLE_READ);
    connection.setSchema("sales");
    try (PreparedStatement select = connection.prepareStatement(
             "SELECT id, amount, details, placed, [region] AS regions FROM orders WHERE id = ?")) {
      // The driver prepares a statement on the server, and asks for binary values, from its fifth run.
      Set<String> answers = new TreeSet<>();
      for (int run = 0; run < 7; ++run) {
        select.setLong(1, 7);
        ResultSet result = select.executeQuery();
        result.next();
        answers.add(result.getLong(1) + "|" + result.getBigDecimal(2) + "|" + result.getString(3) + "|"
            + result.getTimestamp(4).toInstant() + "|" + Arrays.toString((Object[]) result.getArray(5).getArray()));
      }
      show("rows", answers);
      ResultSetMetaData columns = select.getMetaData();
      List<String> types = new ArrayList<>();
      for (int i = 1; i <= columns.getColumnCount(); ++i)
        types.add(columns.getColumnLabel(i) + " " + columns.getColumnTypeName(i));
      show("result", types + " " + columns.getPrecision(2) + "," + columns.getScale(2));
    }

    connection.setAutoCommit(false);
    connection.createStatement().execute("CREATE TABLE written (n INT, price DECIMAL(5, 2))");
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO written VALUES (?, ?)")) {
      for (int n = 1; n <= 3; ++n) {
        insert.setInt(1, n);
        insert.setBigDecimal(2, new BigDecimal("1.25"));
        insert.addBatch();
      }
      show("batch", Arrays.toString(insert.executeBatch()));
    }
    Statement paged = connection.createStatement();
    paged.setFetchSize(2);
    show("fetched", rows(paged.executeQuery("FROM written ORDER BY n"), "n", "price"));
    connection.rollback();
    show("undone", rows(connection.getMetaData().getTables(null, "sales", "written", null), "TABLE_NAME"));
  }

  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0], "owner", System.getenv("PGPASSWORD"))) {
      describe(connection.getMetaData());
      query(connection);
    }
  }
}
