<!-- PostgreSQL's JDBC driver, which tests connect with. ./dev has Maven copy it to .env/jars/pgjdbc. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>moulin</groupId>
  <artifactId>test-pgjdbc</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.postgresql</groupId>
      <artifactId>postgresql</artifactId>
      <version>42.7.8</version>
    </dependency>
  </dependencies>
</project>
