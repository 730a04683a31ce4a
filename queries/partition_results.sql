-- Rewrites a table of search results by domain, for queries/look_up_results.sql.
--
--   urlake run queries/partition_results.sql -t results=fixtures/search_results.csv --var lake=out/results
COPY (SELECT keyword, position, url, domain(url) AS domain FROM results)
TO $lake OPTIONS (hash_by 'domain', sort_by 'position', mode 'overwrite');
