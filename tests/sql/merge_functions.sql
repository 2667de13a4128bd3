/* What happens when a row meets the stored row of its key. */

-- test: case_2 a delete is remembered by its sequence value
CREATE TABLE t (id INT, ver INT, PRIMARY KEY (id)) WITH ('sequence.field' = 'ver');
INSERT INTO t VALUES (7, 20);
INSERT INTO t$change VALUES (7, 30, 'DELETE', 1, 1);
OPTIMIZE t FULL;
INSERT INTO t VALUES (7, 10);
SELECT * FROM t;
-- no rows
INSERT INTO t VALUES (7, 31);
SELECT * FROM t;
-- 7 | 31

-- test: case_3 a late row loses to a folded one and gives no binlog row
CREATE TABLE t (id INT, ver INT, v STRING, PRIMARY KEY (id))
  WITH ('sequence.field' = 'ver', 'binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (7, 50, 'new');
OPTIMIZE t;
INSERT INTO t VALUES (7, 30, 'late');
INSERT INTO t$change VALUES (7, 40, NULL, 'DELETE', 1, 1);
SELECT * FROM t;
-- 7 | 50 | new
SELECT _change_action, v FROM t$binlog;
-- INSERT | new

-- test: of equal sequence values the later write wins and NULL is the lowest
CREATE TABLE t (id INT, ts TIMESTAMP, v STRING, PRIMARY KEY (id)) WITH ('sequence.field' = 'ts');
INSERT INTO t VALUES (1, '2026-01-01', 'first');
INSERT INTO t VALUES (1, '2026-01-01', 'second'), (1, NULL, 'third');
SELECT v FROM t;
-- second

-- test: an UPDATE may lower the sequence field
CREATE TABLE t (id INT, ver INT, PRIMARY KEY (id)) WITH ('sequence.field' = 'ver');
INSERT INTO t VALUES (1, 50);
UPDATE t SET ver = 5;
INSERT INTO t VALUES (1, 6);
SELECT * FROM t;
-- 1 | 6

-- test: partial update keeps stored values and UPDATE sets NULL
CREATE TABLE t (id INT, a STRING, b STRING, PRIMARY KEY (id))
  WITH ('merge-function' = 'partial-update', 'binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t (id, a) VALUES (1, 'a');
INSERT INTO t (id, b) VALUES (1, 'b');
UPDATE t SET a = NULL;
SELECT * FROM t;
-- 1 | NULL | b
SELECT _change_action, a, b FROM t$binlog ORDER BY _transaction_id, _file_offset;
-- INSERT | a | NULL
-- UPDATE_BEFORE | a | NULL
-- UPDATE_AFTER | a | b
-- UPDATE_BEFORE | a | b
-- UPDATE_AFTER | NULL | b

-- test: case_6 a partial write after a delete starts from NULLs
CREATE TABLE t (id INT, ver INT, a STRING, b STRING, PRIMARY KEY (id))
  WITH ('merge-function' = 'partial-update', 'sequence.field' = 'ver');
INSERT INTO t VALUES (1, 10, 'a', 'b');
DELETE FROM t WHERE id = 1;
SELECT * FROM t;
-- no rows
INSERT INTO t (id, ver, b) VALUES (1, 11, 'again');
SELECT * FROM t;
-- 1 | 11 | NULL | again

-- test: each sequence group orders its own columns and may set them to NULL
CREATE TABLE t (id INT, a STRING, b STRING, ab_ver INT, c STRING, c_ver INT, PRIMARY KEY (id)) WITH (
  'merge-function' = 'partial-update', 'fields.ab_ver.sequence-group' = 'a,b', 'fields.c_ver.sequence-group' = 'c');
INSERT INTO t VALUES (1, 'a1', 'b1', 5, 'c1', 5);
INSERT INTO t VALUES (1, 'a2', NULL, 6, 'late', 4);
SELECT * FROM t;
-- 1 | a2 | NULL | 6 | c1 | 5
INSERT INTO t VALUES (1, 'unordered', 'unordered', NULL, 'c2', 7);
SELECT * FROM t;
-- 1 | a2 | NULL | 6 | c2 | 7

-- test: every aggregate function folds its column
CREATE TABLE t (id INT, s DECIMAL(9, 2), lo INT, hi STRING, n BIGINT, f INT, l INT, every BOOLEAN, one BOOLEAN,
  words STRING, other INT, PRIMARY KEY (id)) WITH (
  'merge-function' = 'aggregate', 'fields.s.aggregate-function' = 'sum', 'fields.lo.aggregate-function' = 'min',
  'fields.hi.aggregate-function' = 'MAX', 'fields.n.aggregate-function' = 'count',
  'fields.f.aggregate-function' = 'first_value', 'fields.l.aggregate-function' = 'last_value',
  'fields.every.aggregate-function' = 'bool_and', 'fields.one.aggregate-function' = 'bool_or',
  'fields.words.aggregate-function' = 'listagg');
INSERT INTO t VALUES (1, 1.25, 5, 'b', 70, 1, 1, true, false, 'x', 1);
INSERT INTO t VALUES (1, 2.50, 3, 'a', 80, 2, 2, false, true, 'y', 2);
INSERT INTO t (id) VALUES (1);
SELECT * FROM t;
-- 1 | 3.75 | 3 | b | 2 | 1 | NULL | false | true | x,y | 2

-- test: UPDATE and MERGE set an aggregate exactly and a delete restarts it
CREATE TABLE t (id INT, n INT, PRIMARY KEY (id))
  WITH ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum');
INSERT INTO t VALUES (1, 10), (1, 10), (2, 10), (3, 10);
UPDATE t SET n = 5 WHERE id = 1;
DELETE FROM t WHERE id = 2;
MERGE INTO t USING (SELECT 3 AS id) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = 7;
INSERT INTO t VALUES (1, 1), (2, 1), (3, 1);
SELECT * FROM t ORDER BY id;
-- 1 | 6
-- 2 | 1
-- 3 | 8

-- test: an old image takes its values back from sums and counts, and leaves the other columns
CREATE TABLE t (id INT PRIMARY KEY, total DECIMAL(9, 2), n INT, f STRING, l STRING, other STRING) WITH (
  'merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'fields.n.aggregate-function' = 'count',
  'fields.f.aggregate-function' = 'first_value', 'fields.l.aggregate-function' = 'last_value',
  'binlog.enable' = 'true', 'binlog.format' = 'ROW');
INSERT INTO t VALUES (1, 10, 0, 'a', 'a', 'a'), (1, 5, 0, 'b', 'b', 'b');
OPTIMIZE t;
INSERT INTO t$change VALUES (1, 5, 0, 'b', 'b', 'b', 'UPDATE_BEFORE', 1, 1), (1, 7, NULL, 'c', 'c', 'c', 'UPDATE_AFTER', 1, 2);
INSERT INTO t$change VALUES (1, 10, 0, 'a', 'a', 'a', 'DELETE', 1, 1);
SELECT * FROM t;
-- 1 | 7.00 | 0 | a | c | c
SELECT _change_action, total, n FROM t$binlog WHERE _transaction_id > 1 ORDER BY _transaction_id, _file_offset;
-- UPDATE_BEFORE | 15.00 | 2
-- UPDATE_AFTER | 17.00 | 1
-- UPDATE_BEFORE | 17.00 | 1
-- UPDATE_AFTER | 7.00 | 0
SELECT total FROM t AT (VERSION => 2);
-- 17.00

-- test: only a delete with nothing but its key removes a row with totals, whichever columns are read
CREATE TABLE t (id INT PRIMARY KEY, total INT, note STRING)
  WITH ('merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum');
INSERT INTO t VALUES (1, 5, 'a'), (2, 5, 'b'), (3, 5, 'c'), (4, 5, 'd');
INSERT INTO t$change VALUES (1, NULL, NULL, 'DELETE', 1, 1), (2, NULL, 'b', 'DELETE', 1, 2),
  (3, NULL, NULL, 'UPDATE_BEFORE', 1, 3), (4, 5, NULL, 'DELETE', 1, 4);
SELECT count(*) FROM t;
-- 3
ALTER TABLE t DROP COLUMN note;
SELECT * FROM t ORDER BY id;
-- 2 | 5
-- 3 | 5
-- 4 | 0

-- test: a default neither makes a delete by key a retraction nor stays in a total
CREATE TABLE t (id INT PRIMARY KEY, total INT, n INT DEFAULT 1) WITH (
  'merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'fields.n.aggregate-function' = 'sum');
INSERT INTO t (id, total) VALUES (1, 5), (1, 6), (2, 5), (2, 6);
INSERT INTO t$change (id, total, _change_action) VALUES (1, NULL, 'DELETE'), (2, 5, 'DELETE');
SELECT * FROM t;
-- 2 | 6 | 1

-- test: nothing is taken back from a row or a total that is not there
CREATE TABLE t (id INT PRIMARY KEY, total INT, n INT) WITH (
  'merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'fields.n.aggregate-function' = 'count');
INSERT INTO t VALUES (3, NULL, NULL);
INSERT INTO t$change VALUES (1, 5, 1, 'DELETE', 1, 1), (2, 5, 1, 'UPDATE_BEFORE', 1, 2), (2, 7, 1, 'UPDATE_AFTER', 1, 3),
  (3, 5, 1, 'DELETE', 1, 4);
SELECT * FROM t ORDER BY id;
-- 2 | 7 | 1
-- 3 | NULL | 0

-- test: an update of a total is late by its new image, and a retraction alone never is
CREATE TABLE t (id INT PRIMARY KEY, total INT, ver INT)
  WITH ('merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'sequence.field' = 'ver');
INSERT INTO t VALUES (1, 1, 1), (1, 10, 2), (1, 100, 5);
INSERT INTO t$change VALUES (1, 1, 1, 'UPDATE_BEFORE', 1, 1), (1, 2, 6, 'UPDATE_AFTER', 1, 2),
  (1, 100, 5, 'UPDATE_BEFORE', 1, 3), (1, 200, 4, 'UPDATE_AFTER', 1, 4), (1, 10, 2, 'DELETE', 1, 5);
SELECT * FROM t;
-- 1 | 102 | 6
INSERT INTO t$change VALUES (1, NULL, 7, 'DELETE', 1, 1), (1, 3, 6, 'INSERT', 1, 2);
SELECT * FROM t;
-- no rows

-- test: ignore-delete keeps a deleted value in its total, but not an updated one
CREATE TABLE t (id INT PRIMARY KEY, total INT)
  WITH ('merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'ignore-delete' = 'true');
INSERT INTO t VALUES (1, 10), (1, 5);
INSERT INTO t$change VALUES (1, 10, 'DELETE', 1, 1), (1, 5, 'UPDATE_BEFORE', 1, 2), (2, 5, 'UPDATE_AFTER', 1, 3);
SELECT * FROM t ORDER BY id;
-- 1 | 10
-- 2 | 5

-- test: a retraction is refused if a function cannot take it or a total would overflow
CREATE TABLE t (id INT PRIMARY KEY, total INT, most INT) WITH (
  'merge-function' = 'aggregate', 'fields.total.aggregate-function' = 'sum', 'fields.most.aggregate-function' = 'max');
INSERT INTO t VALUES (1, 5, 5), (2, 5, 5);
INSERT INTO t$change VALUES (1, 1, 1, 'INSERT', 1, 1), (1, 5, 5, 'DELETE', 1, 2);
-- error: row 2 for table main.t: this DELETE takes its values back from the totals, but column 'most' has the function max
INSERT INTO t$change VALUES (2, NULL, NULL, 'DELETE', 1, 1);
ALTER TABLE t DROP COLUMN most;
INSERT INTO t$change VALUES (1, -2147483648, 'DELETE', 1, 1);
-- error: would overflow its type, int: 5 - -2147483648
SELECT * FROM t;
-- 1 | 5

-- test: without a sum or a count an old image takes nothing back
CREATE TABLE t (id INT PRIMARY KEY, most INT)
  WITH ('merge-function' = 'aggregate', 'fields.most.aggregate-function' = 'max');
INSERT INTO t VALUES (1, 5), (2, 5);
INSERT INTO t$change VALUES (1, 5, 'DELETE', 1, 1), (2, 5, 'UPDATE_BEFORE', 1, 2), (2, 3, 'UPDATE_AFTER', 1, 3);
SELECT * FROM t;
-- 2 | 5

-- test: the first row stays until it is updated or deleted
CREATE TABLE t (id INT, v STRING, PRIMARY KEY (id)) WITH ('merge-function' = 'first-row');
INSERT INTO t VALUES (1, 'a'), (1, 'b'), (2, 'a'), (3, 'a');
UPDATE t SET v = NULL WHERE id = 2;
DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (1, 'c'), (2, 'c'), (3, 'c');
SELECT * FROM t ORDER BY id;
-- 1 | a
-- 2 | NULL
-- 3 | c

-- test: ignore-delete drops incoming deletes and refuses the statement
CREATE TABLE t (id INT, PRIMARY KEY (id)) WITH ('ignore-delete' = 'true');
INSERT INTO t VALUES (1);
INSERT INTO t$change VALUES (1, 'DELETE', 1, 1);
DELETE FROM t;
-- error: ignore-delete
UPDATE t SET id = 2;
SELECT * FROM t;
-- 2

-- test: a new merge function applies only to later writes
CREATE TABLE t (id INT, n INT, PRIMARY KEY (id));
INSERT INTO t VALUES (1, 1), (1, 2);
ALTER TABLE t SET ('merge-function' = 'aggregate', 'fields.n.aggregate-function' = 'sum');
INSERT INTO t VALUES (1, 10);
SELECT n FROM t;
-- 12
SELECT n FROM t AT (VERSION => 1);
-- 2
