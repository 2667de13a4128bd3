/* Databases, names, views, comments and defaults. */

-- test: databases keep tables of one name apart
CREATE DATABASE sales;
CREATE SCHEMA IF NOT EXISTS sales;
CREATE TABLE t AS SELECT 'main' AS place;
CREATE TABLE sales.t AS SELECT 'sales' AS place;
USE sales;
SELECT (FROM t) AS a, (FROM moulin.`main`.`t`) AS b;
-- sales | main
USE main;
DROP DATABASE sales;
-- error: CASCADE
DROP DATABASE sales CASCADE;
DROP SCHEMA IF EXISTS sales;
SHOW DATABASES;
-- main
USE sales;
-- error: sales

-- test: statements of other products run as written
create table if not exists `my orders` (`order id` bigint not null comment 'The key', `select` string,
  at datetime, primary key (`order id`)) using tc_iceberg partitioned by (days(at))
  tblproperties ("binlog.enable" = "TRUE", "Binlog.Format" = "row");
CREATE TABLE b (id INT, PRIMARY KEY (id)) USING mixed_iceberg PROPERTIES ('merge-function'='First-Row');
CREATE TABLE c (id SMALLINT, s VARCHAR(10)) USING iceberg;
INSERT INTO `MY ORDERS` VALUES (1, 'x', NULL);
SELECT `Order Id`, `select` FROM `my orders$binlog`;
-- 1 | x

-- test: creating a table twice needs IF NOT EXISTS or OR REPLACE
CREATE TABLE t AS SELECT 1 AS n;
CREATE TABLE T (n INT);
-- error: already exists
CREATE TABLE IF NOT EXISTS t AS SELECT 2 AS n;
CREATE OR REPLACE TABLE t AS SELECT n + 10 AS m FROM t;
SELECT m FROM t;
-- 11

-- test: a view follows its table from any database
CREATE DATABASE sales;
USE sales;
CREATE TABLE t (id INT PRIMARY KEY);
CREATE VIEW v (doubled) AS SELECT id * 2 FROM t;
INSERT INTO t VALUES (2);
USE main;
SELECT doubled FROM sales.v;
-- 4
INSERT INTO sales.v VALUES (1);
-- error: table
CREATE OR REPLACE VIEW sales.v AS SELECT count(*) FROM sales.t$change;
SELECT * FROM sales.v;
-- 1
DROP VIEW sales.v;
SELECT * FROM sales.v;
-- error: does not exist

-- test: comments are kept and can be changed
CREATE TABLE t (id INT COMMENT 'It''s the key', v STRING, PRIMARY KEY (id)) COMMENT 'Orders';
COMMENT ON COLUMN t.v IS 'A value';
DESC t;
-- id | INTEGER | NO | PRI | NULL | NULL | It's the key
-- v | VARCHAR | YES | NULL | NULL | NULL | A value
COMMENT ON TABLE t IS 'All orders';
SHOW CREATE TABLE t;
-- shows: 'All orders'
-- shows: COMMENT 'It''s the key'

-- test: defaults fill what an INSERT leaves out
CREATE TABLE t (id INT PRIMARY KEY, state STRING NOT NULL DEFAULT 'new', n INT DEFAULT 6 * 7,
  seen TIMESTAMPTZ DEFAULT now());
INSERT INTO t (id) VALUES (1);
INSERT INTO t VALUES (2, DEFAULT, NULL, NULL);
ALTER TABLE t ALTER COLUMN n SET DEFAULT 1;
INSERT INTO t BY NAME SELECT 'old' AS state, 3 AS id;
SELECT id, state, n, seen IS NOT NULL FROM t ORDER BY id;
-- 1 | new | 42 | true
-- 2 | new | NULL | false
-- 3 | old | 1 | true
UPDATE t SET n = DEFAULT;
SELECT DISTINCT n FROM t;
-- 1

-- test: a renamed table takes its stores and history along
CREATE TABLE t (id INT PRIMARY KEY) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1);
ALTER TABLE t RENAME TO u;
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO u VALUES (2);
SELECT (SELECT count(*) FROM u$binlog) AS a, (FROM u AT (VERSION => 1)) AS b, (SELECT count(*) FROM t) AS c;
-- 2 | 1 | 0
ALTER TABLE u RENAME TO t;
-- error: already exists

-- test: UNDROP brings back the table last dropped with its pending changes
CREATE TABLE t AS SELECT 1 AS id;
DROP TABLE t;
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (2);
UNDROP TABLE t;
-- error: exists
DROP TABLE t;
DROP TABLE IF EXISTS t;
SHOW TABLES;
-- no rows
UNDROP TABLE t;
SELECT * FROM t;
-- 2
UNDROP TABLE never;
-- error: never

-- test: the information schema lists tables and views but no stores
CREATE TABLE t (id INT PRIMARY KEY, v STRING) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
CREATE VIEW w AS SELECT v FROM t;
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'main' ORDER BY 1;
-- t | BASE TABLE
-- w | VIEW
SELECT column_name FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position;
-- id
-- v

-- test: tables and views take each other's places in one transaction
CREATE TABLE t AS SELECT 1 AS x;
CREATE VIEW v AS FROM t;
CREATE VIEW w AS SELECT 0 AS x;
BEGIN;
CREATE TABLE next AS SELECT 2 AS x;
CREATE INDEX i ON next (x);
ALTER TABLE t RENAME TO last;
ALTER TABLE next RENAME TO t;
ALTER TABLE v RENAME TO passing;
ALTER TABLE w RENAME TO v;
ALTER TABLE passing RENAME TO w;
COMMENT ON COLUMN w.x IS 'a number';
DROP TABLE last;
COMMIT;
SELECT * FROM w WHERE x = 2;
-- 2
SELECT comment FROM duckdb_columns() WHERE table_name = 'w';
-- a number
