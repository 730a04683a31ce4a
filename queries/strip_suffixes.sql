-- What stands before the longest suffix of each host, by a list of one's own.
--
--   urlake run queries/strip_suffixes.sql -t views=fixtures/views.csv --suffix-list mine=fixtures/suffixes.txt
--
-- A host with no listed suffix stays whole, or with the third argument becomes ''.
SELECT host, extract_domain(host, 'mine') AS stripped, extract_domain(host, 'mine', true) AS or_blank
FROM (SELECT DISTINCT host(url) AS host FROM views)
ORDER BY host;
