-- How evenly each hash method would spread a table, before it is written.
--
--   urlake run queries/bucket_skew.sql -t views=fixtures/views.csv --var buckets=4000
WITH domains AS (
    SELECT domain(url) AS domain, count(*) AS views FROM views GROUP BY 1
), placed AS (
    SELECT 'farm' AS method, hash_domain(domain, $buckets::int, 'farm') AS bucket, views FROM domains
    UNION ALL
    SELECT 'md5', hash_domain(domain, $buckets::int, 'md5'), views FROM domains
    UNION ALL
    SELECT 'prefix', hash_domain(domain, $buckets::int, 'prefix'), views FROM domains
), buckets AS (
    SELECT method, sum(views) AS views FROM placed GROUP BY method, coalesce(bucket, 0)
)
SELECT method, count(*) AS buckets_used, max(views) AS heaviest,
    round(100.0 * max(views) / sum(views), 1) AS heaviest_percent
FROM buckets
GROUP BY method
ORDER BY method;
