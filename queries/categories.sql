-- Page views by domain and by category, from a list of sites.
--
--   urlake run queries/categories.sql -t views=fixtures/views.csv -t sites=fixtures/sites.csv
--
-- Given an array, tld() finds a URL's longest match in it, so shop.example.co.uk beats
-- example.co.uk. A URL that matches no site keeps its row.
WITH matched AS (
    SELECT domain(url) AS domain, tld(url, (SELECT array_agg(site) FROM sites)) AS site
    FROM views
)
SELECT domain, coalesce(category, 'unlisted') AS category, count(*) AS views
FROM matched LEFT JOIN sites USING (site)
GROUP BY 1, 2
ORDER BY views DESC, domain, category;
