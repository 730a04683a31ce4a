-- The keywords that one domain ranks for. It opens one file, however large the table is.
--
--   urlake run queries/partition_results.sql -t results=fixtures/search_results.csv --var lake=out/results
--   urlake run queries/look_up_results.sql -t results=out/results --var domain=example.co.uk
SELECT keyword, position
FROM results
WHERE domain = $domain
ORDER BY position, keyword;
