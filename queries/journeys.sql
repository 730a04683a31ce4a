-- The busiest pages, and then the commonest steps from one page to the next.
--
--   urlake run queries/journeys.sql -t views=fixtures/views.csv
--
-- tidy_url() makes one page of /products/17 and /products/42.
CREATE VIEW visits AS
SELECT visitor, ts, path(tidy_url(url)) AS page FROM views;

SELECT page, count(*) AS views
FROM visits
GROUP BY page
ORDER BY views DESC, page
LIMIT 5;

SELECT page, next_page, count(*) AS steps
FROM (SELECT page, lead(page) OVER (PARTITION BY visitor ORDER BY ts) AS next_page FROM visits)
WHERE next_page IS NOT NULL
GROUP BY page, next_page
ORDER BY steps DESC, page, next_page
LIMIT 5;
