/* What a write gives back, and what a savepoint takes back. */

-- test: each kind of write returns its rows
CREATE TABLE t (id INT PRIMARY KEY, v STRING DEFAULT 'none', n INT);
INSERT INTO t (id, n) VALUES (1, 10), (2, 20) RETURNING *, n * 2;
-- 1 | none | 10 | 20
-- 2 | none | 20 | 40
UPDATE t SET n = n + 1 WHERE id = 2 RETURNING v, n;
-- none | 21
UPDATE t SET id = 3 WHERE id = 2 RETURNING id;
-- 3
INSERT INTO t VALUES (1, 'again', 5) ON CONFLICT DO UPDATE SET n = t.n + excluded.n RETURNING *;
-- 1 | none | 15
INSERT INTO t VALUES (1, 'again', 5), (4, 'new', 40) ON CONFLICT DO NOTHING RETURNING id;
-- 4
DELETE FROM t WHERE id = 3 RETURNING *;
-- 3 | none | 21
DELETE FROM t WHERE id = 3 RETURNING *;
-- no rows
MERGE INTO t USING (SELECT 4 AS id) s USING (id) WHEN MATCHED THEN DELETE RETURNING merge_action, v;
-- DELETE | new
MERGE INTO t USING (SELECT 5 AS id) s USING (id) WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)
  RETURNING merge_action, v;
-- INSERT | none
SELECT * FROM t ORDER BY id;
-- 1 | none | 15
-- 5 | none | NULL

-- test: a table without a key returns its rows too
CREATE TABLE t (a INT, b STRING) PARTITIONED BY (b);
INSERT INTO t VALUES (1, 'x'), (1, 'x') RETURNING a;
-- 1
-- 1
UPDATE t SET b = 'y' RETURNING a, b;
-- 1 | y
-- 1 | y
DELETE FROM t RETURNING b;
-- y
-- y

-- test: an insert returns the row that the merge rules made of it
CREATE TABLE sums (id INT PRIMARY KEY, n INT) WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum');
INSERT INTO sums VALUES (1, 10);
INSERT INTO sums VALUES (1, 5) RETURNING n;
-- 15
CREATE TABLE parts (id INT PRIMARY KEY, a INT, b INT) WITH ('merge-function' = 'partial-update');
INSERT INTO parts VALUES (1, 10, NULL);
INSERT INTO parts VALUES (1, NULL, 20) RETURNING *;
-- 1 | 10 | 20
CREATE TABLE newest (id INT PRIMARY KEY, ver INT) WITH ('sequence.field' = 'ver');
INSERT INTO newest VALUES (1, 9);
INSERT INTO newest VALUES (1, 3) RETURNING ver;
-- 9
INSERT INTO newest$change (id, _change_action) VALUES (1, 'DELETE') RETURNING id;
-- error: has no RETURNING

-- test: a failure in RETURNING stores nothing
CREATE TABLE t (id INT PRIMARY KEY, v STRING);
INSERT INTO t VALUES (1, 'x') RETURNING v::INT;
-- error: Could not convert
SELECT * FROM t;
-- no rows

-- test: a savepoint takes back what came after it, and a failure too
CREATE TABLE t (id INT PRIMARY KEY);
BEGIN;
INSERT INTO t VALUES (1);
SAVEPOINT a;
DELETE FROM t;
CREATE TABLE u (x INT);
SAVEPOINT b;
INSERT INTO t VALUES (2);
ROLLBACK TO a;
SHOW TABLES;
-- t
ROLLBACK TO SAVEPOINT a;
INSERT INTO t VALUES (3);
RELEASE SAVEPOINT a;
COMMIT;
SELECT * FROM t ORDER BY id;
-- 1
-- 3
SAVEPOINT a;
-- error: BEGIN one first
