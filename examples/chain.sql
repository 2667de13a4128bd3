-- Raw sales -> cleaned sales -> totals for each customer. Each step reads only what changed in the one before.
-- Run it from the repository's root: ./dev run sql -f examples/chain.sql

CREATE TABLE IF NOT EXISTS raw_sales (id BIGINT PRIMARY KEY, customer STRING, status STRING, amount DECIMAL(10, 2));

CREATE VOLUME IF NOT EXISTS sale_files LOCATION 'examples/chain';
CREATE PIPE IF NOT EXISTS load_sales AS COPY INTO raw_sales FROM VOLUME sale_files USING CSV;

CREATE DYNAMIC TABLE IF NOT EXISTS clean_sales AS
  SELECT id, lower(trim(customer)) AS customer, amount
  FROM raw_sales
  WHERE status = 'paid' AND customer IS NOT NULL AND amount IS NOT NULL;

CREATE DYNAMIC TABLE IF NOT EXISTS customer_totals AS
  SELECT customer, count(*) AS sales, sum(amount) AS total FROM clean_sales GROUP BY customer;

-- Under `moulin serve` the pipe and the refreshes run by themselves. A refresh starts with the tables that it reads.
ALTER PIPE load_sales REFRESH;
REFRESH DYNAMIC TABLE customer_totals;

UPDATE raw_sales SET amount = 100.00 WHERE id = 1;
UPDATE raw_sales SET customer = 'Birch Books' WHERE id = 2;
UPDATE raw_sales SET status = 'cancelled' WHERE id = 4;
UPDATE raw_sales SET status = 'paid' WHERE id = 5;
DELETE FROM raw_sales WHERE id = 6;

REFRESH DYNAMIC TABLE customer_totals;

SELECT * FROM customer_totals ORDER BY customer;
