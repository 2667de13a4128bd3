/* Writes to a table with a key, and the binlog rows that they give. */

-- test: UPDATE and DELETE log whole rows
CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
UPDATE t SET v = upper(v) WHERE id = 1;
DELETE FROM t WHERE v = 'b';
DELETE FROM t WHERE id = 99;
SELECT * FROM t ORDER BY id;
-- 1 | A
-- 3 | c
SELECT _transaction_id, _change_action, id, v FROM t$binlog WHERE _transaction_id > 1 ORDER BY 1, _file_offset;
-- 2 | UPDATE_BEFORE | 1 | a
-- 2 | UPDATE_AFTER | 1 | A
-- 3 | DELETE | 2 | b

-- test: UPDATE FROM and DELETE USING join other tables
CREATE TABLE t (id INT, n INT, PRIMARY KEY (id));
INSERT INTO t VALUES (1, 0), (2, 0), (3, 0);
UPDATE t SET n = n + s.step FROM (VALUES (1, 5), (1, 5), (2, 6)) s(id, step) WHERE t.id = s.id;
DELETE FROM t USING (VALUES (3), (3)) s(id) WHERE t.id = s.id;
SELECT * FROM t ORDER BY id;
-- 1 | 5
-- 2 | 6

-- test: case_18 one MERGE that updates, inserts and deletes logs four rows
CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (4, 'd');
MERGE INTO t USING (VALUES (1, 'A'), (2, NULL), (3, 'c')) s(id, v) ON t.id = s.id
  WHEN MATCHED AND s.v IS NULL THEN DELETE
  WHEN MATCHED THEN UPDATE SET v = s.v
  WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v);
SELECT _transaction_id, _change_action, id, v FROM t$binlog WHERE _transaction_id > 1 ORDER BY id, _file_offset;
-- 2 | UPDATE_BEFORE | 1 | a
-- 2 | UPDATE_AFTER | 1 | A
-- 2 | DELETE | 2 | b
-- 2 | INSERT | 3 | c

-- test: MERGE deletes what the source lacks
CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id));
INSERT INTO t VALUES (1, 'a'), (2, 'b');
MERGE INTO t USING (VALUES (1, 'A'), (3, 'C')) s(id, v) ON t.id = s.id
  WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE;
SELECT * FROM t ORDER BY id;
-- 1 | A
-- 3 | C

-- test: overwrite and truncate log their rows
CREATE TABLE t (id INT, PRIMARY KEY (id)) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1), (2);
INSERT OVERWRITE t SELECT max(id) + 1 FROM t;
TRUNCATE t;
SELECT count(*) FROM t;
-- 0
SELECT _transaction_id, _change_action, id FROM t$binlog WHERE _transaction_id > 1 ORDER BY 1, id;
-- 2 | DELETE | 1
-- 2 | DELETE | 2
-- 2 | INSERT | 3
-- 3 | DELETE | 3

-- test: a write that fails on its last row commits nothing
CREATE TABLE t (id INT, amount INT NOT NULL, PRIMARY KEY (id));
INSERT INTO t VALUES (1, 1);
INSERT OVERWRITE TABLE t SELECT range, nullif(range, 9999) FROM range(10000);
-- error: amount
UPDATE t SET amount = NULL;
-- error: amount
SELECT * FROM t;
-- 1 | 1

-- test: an overwrite logs a kept key as an update
CREATE TABLE t (id INT PRIMARY KEY, v STRING) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1, 'a');
INSERT OVERWRITE t VALUES (1, 'b');
SELECT _change_action, v FROM t$binlog WHERE _transaction_id = 2 ORDER BY _file_offset;
-- UPDATE_BEFORE | a
-- UPDATE_AFTER | b

-- test: an update of the key is a delete and an insert
CREATE TABLE t (id INT PRIMARY KEY, v STRING) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1, 'a');
UPDATE t SET id = 2;
SELECT _change_action, id, v FROM t$binlog WHERE _transaction_id = 2 ORDER BY id;
-- DELETE | 1 | a
-- INSERT | 2 | a

-- test: shifting every key by one loses no row
CREATE TABLE t (id INT PRIMARY KEY, was INT);
INSERT INTO t SELECT range, range FROM range(5000);
UPDATE t SET id = id + 1;
SELECT count(*), min(id), bool_and(id = was + 1) FROM t;
-- 5000 | 1 | true

-- test: ON CONFLICT ignores or updates the stored row
CREATE TABLE t (id INT PRIMARY KEY, n INT);
INSERT INTO t VALUES (1, 1), (2, 2);
INSERT INTO t VALUES (1, 100), (3, 3) ON CONFLICT DO NOTHING;
INSERT INTO t VALUES (2, 10), (3, 10), (4, 4) ON CONFLICT (id) DO UPDATE SET n = n + excluded.n WHERE n < 3;
INSERT OR IGNORE INTO t VALUES (1, 100);
INSERT OR REPLACE INTO t VALUES (4, 40);
SELECT * FROM t ORDER BY id;
-- 1 | 1
-- 2 | 12
-- 3 | 3
-- 4 | 40

-- test: inserted changes apply in the order of their numbers under a new transaction id
CREATE TABLE t (id INT PRIMARY KEY, v STRING);
INSERT INTO t VALUES (2, 'old'), (3, 'old');
INSERT INTO t$change VALUES (1, 'last', 'INSERT', 90, 1), (1, 'first', 'INSERT', 80, 2),
  (2, 'old', 'UPDATE_BEFORE', 80, 3), (3, 'new', 'UPDATE_AFTER', 80, 5), (3, 'old', 'UPDATE_BEFORE', 80, 4);
SELECT * FROM t ORDER BY id;
-- 1 | last
-- 3 | new
SELECT max(_transaction_id) FROM t$change;
-- 2
INSERT INTO t$change VALUES (1, 'x', 'UPSERT', 1, 1);
-- error: UPSERT
-- error: UPDATE_AFTER

-- test: an update pair goes through the merge function without a delete
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT) WITH ('merge-function' = 'partial-update');
INSERT INTO t VALUES (1, 1, 1);
INSERT INTO t$change VALUES (1, 1, NULL, 'UPDATE_BEFORE', 1, 1), (1, 2, NULL, 'UPDATE_AFTER', 1, 2);
SELECT * FROM t;
-- 1 | 2 | 1

-- test: CREATE TABLE AS keeps the later row of a key and LIKE copies the definition
CREATE TABLE t PRIMARY KEY (id) WITH ('binlog.enable' = 'true', 'binlog.format' = 'ROW')
  AS SELECT * FROM (VALUES (1, 'a'), (1, 'b')) s(id, v);
SELECT * FROM t$base;
-- 1 | b
SELECT _change_action, v FROM t$binlog;
-- INSERT | b
CREATE TABLE u LIKE t;
INSERT INTO u VALUES (2, 'x'), (2, 'y');
SELECT * FROM u;
-- 2 | y
CREATE TABLE broken PRIMARY KEY (id) AS SELECT NULL::INT AS id;
-- error: NULL
SHOW TABLES;
-- t
-- u

-- test: MERGE refuses a clause after one of its kind that has no condition
CREATE TABLE t (id INT PRIMARY KEY, v STRING);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
MERGE INTO t USING (VALUES (1), (2)) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 'z' WHEN MATCHED AND t.id = 2 THEN DELETE;
-- error: unreachable WHEN MATCHED clause
WITH s(id) AS (VALUES (3)) merge into t USING s ON t.id = s.id when not matched then INSERT VALUES (s.id, 'c')
  WHEN MATCHED THEN DELETE WHEN NOT MATCHED BY TARGET AND s.id = 3 THEN DO NOTHING;
-- error: unreachable WHEN NOT MATCHED clause
EXPLAIN ANALYZE MERGE INTO t USING (VALUES (1)) s(id) ON t.id = s.id
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = CASE WHEN t.id = 1 THEN 'y' END WHEN NOT MATCHED BY SOURCE AND t.id = 2 THEN DELETE;
-- error: unreachable WHEN NOT MATCHED BY SOURCE clause
PREPARE later AS MERGE INTO t USING (VALUES (1)) s(id) ON t.id = s.id WHEN MATCHED THEN DELETE WHEN MATCHED AND true THEN DO NOTHING;
-- error: unreachable
MERGE INTO t USING (VALUES (1, true, 'e'), (3, false, 'f')) s(id, matched, "end") ON t.id = s.id
  WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'c')
  WHEN MATCHED AND s.id = 1 THEN UPDATE SET v = CASE WHEN false THEN s.end WHEN matched THEN 'z' END
  WHEN NOT MATCHED BY SOURCE AND t.id = 2 THEN DELETE
  WHEN MATCHED THEN DELETE;
SELECT * FROM t ORDER BY id;
-- 1 | z
-- 3 | c
