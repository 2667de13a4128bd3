import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Uses a server through the Flight SQL JDBC driver, and prints `name: what it saw` for test_flight_jdbc.py. */
public class JdbcClient {
  static void show(String name, Object value) {
    System.out.println(name + ": " + value);
  }

  static List<String> rows(ResultSet results, String... columns) throws SQLException {
    List<String> rows = new ArrayList<>();
    try (results) {
      while (results.next()) {
        List<String> row = new ArrayList<>();
        for (String column : columns) row.add(results.getString(column));
        rows.add(String.join("|", row));
      }
    }
    return rows;
  }

  static void statements(Connection connection) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.execute("CREATE DATABASE shop");
      statement.execute("USE shop");
      statement.executeUpdate(
          "CREATE TABLE t (id BIGINT PRIMARY KEY, v STRING, price DECIMAL(9, 2), day DATE, ok BOOLEAN, doc JSON)");
      show("inserted", statement.executeUpdate("INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'b')"));
      show("shown", rows(statement.executeQuery("SHOW TABLES"), "name"));
      statement.execute("BEGIN");
      statement.execute("DELETE FROM t");
      show("in transaction", rows(statement.executeQuery("FROM t"), "id"));
      statement.execute("ROLLBACK");
      statement.execute("CREATE TABLE log (n INT)");
      statement.execute("INSERT INTO log VALUES (1)");
      statement.executeUpdate("CREATE VOLUME v LOCATION '" + System.getProperty("inbox") + "'");
      statement.executeUpdate("COPY INTO log FROM VOLUME v USING CSV");
      show("copied", rows(statement.executeQuery("COPY INTO log FROM VOLUME v USING CSV"), "file", "rows_loaded"));
      long sum = 0;
      try (ResultSet results = statement.executeQuery("FROM range(500000)")) {
        while (results.next()) sum += results.getLong(1);
      }
      show("sum", sum);
      try {
        statement.executeQuery("FROM missing");
      } catch (SQLException error) {
        show("error", error.getMessage().contains("missing does not exist"));
      }
      statement.setQueryTimeout(1);
      try {
        rows(statement.executeQuery("SELECT max(hash(range)) AS n FROM range(1000000000000)"), "n");
      } catch (SQLException error) {
        show("timed out", true);
      }
    }
  }

  static void preparedStatements(Connection connection) throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)")) {
      for (long id = 2; id <= 4; id++) {
        insert.setLong(1, id);
        insert.setString(2, "it's " + id);
        insert.setBigDecimal(3, new BigDecimal("12.30"));
        insert.setDate(4, java.sql.Date.valueOf("2026-05-09"));
        insert.setBoolean(5, true);
        insert.setString(6, "[1]");
        insert.addBatch();
      }
      show("batch", Arrays.stream(insert.executeBatch()).sum());
    }
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO log VALUES (?)")) {
      insert.setInt(1, 2);
      show("updated", insert.executeUpdate());
      insert.setInt(1, 3);
      insert.execute();
    }
    try (PreparedStatement query = connection.prepareStatement("FROM t WHERE id = ?")) {
      for (long id : new long[] {1, 2}) {
        query.setLong(1, id);
        show("row " + id, rows(query.executeQuery(), "v", "price", "day", "ok", "doc"));
      }
      show("scale", query.getMetaData().getScale(3));
    }
  }

  static void metadata(DatabaseMetaData metadata) throws Exception {
    show("product", metadata.getDatabaseProductName());
    show("schemas", rows(metadata.getSchemas(), "TABLE_CATALOG", "TABLE_SCHEM"));
    show("tables", rows(metadata.getTables(null, "shop", "%", new String[] {"TABLE"}), "TABLE_NAME"));
    show("columns", rows(metadata.getColumns(null, "shop", "t", "%i%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE"));
    show("keys", rows(metadata.getPrimaryKeys("moulin", "shop", "t"), "COLUMN_NAME", "KEY_SEQ"));
    // Tools call these at will, and the driver fails on a fact that the server leaves out or gives another type.
    Set<String> failing = new TreeSet<>();
    for (Method method : DatabaseMetaData.class.getMethods()) {
      try {
        if (method.getParameterCount() == 0 && method.getReturnType() != ResultSet.class) method.invoke(metadata);
      } catch (InvocationTargetException error) {
        if (!(error.getCause() instanceof SQLException)) failing.add(method.getName());
      }
    }
    show("failing", failing);
  }

  public static void main(String[] arguments) throws Exception {
    String url = arguments[0];
    String token = System.getenv("MOULIN_TOKEN");
    try (Connection connection = DriverManager.getConnection(url, "anyone", token)) {
      statements(connection);
      preparedStatements(connection);
      metadata(connection.getMetaData());
    }
    try (Connection connection = DriverManager.getConnection(url + "&token=" + token)) {
      connection.createStatement().execute("USE shop");
      show("bearer", rows(connection.createStatement().executeQuery("SELECT count(*) AS n FROM t"), "n"));
    }
    try (Connection connection = DriverManager.getConnection(url, "anyone", "wrong")) {
      show("refused", false);
    } catch (SQLException error) {
      show("refused", error.getMessage().contains("UNAUTHENTICATED"));
    }
  }
}
