//! The reader for a dataset's small files, held against DataFusion's.

use crate::support::Sandbox;

const LIBRARY: &str = "SET urlake.small_file_reader = false;";

/// Three commits whose files differ: the second adds a column, and the third has another instead.
fn with_dataset(format: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let flags =
        format!("-o d --mode append --hash-by site --buckets 5 --partition-by day {format}");
    for (first, columns) in [
        (0, "CAST(value AS INT) AS n"),
        (100, "CAST(value AS INT) AS n, [value, NULL] AS list"),
        (200, "CAST(value AS INT) AS n, value << 32 AS big"),
    ] {
        let sql = format!(
            "SELECT CASE WHEN value % 9 > 0 THEN 's' || value % 13 || '.com' END AS site, value % 2 AS day,
                value / 4.0 AS share, {columns} FROM range({first}, {first} + 100)"
        );
        sandbox.run(&flags, &sql).ok();
    }
    sandbox
}

#[test]
fn it_gives_the_rows_that_datafusion_gives() {
    for format in ["", "--table-format iceberg"] {
        let sandbox = with_dataset(format);
        for query in [
            "SELECT * FROM d",
            "SELECT count(*) FROM d",
            "SELECT day, 1 AS one FROM d",
            "SELECT n + day AS total, upper(site) AS name, list[1] AS head, n FROM d",
            "SELECT \"$path\", input_file_name() AS name, n FROM d",
            "SELECT \"$path\", n FROM d",
            "SELECT n FROM d WHERE site = 's3.com' OR site IS NULL",
            "SELECT n FROM d WHERE site > 's3.com' AND day = 1",
            "SELECT site FROM d ORDER BY site DESC NULLS LAST LIMIT 3",
            "SELECT n, weight FROM d JOIN (VALUES ('s1.com', 7), ('s2.com', 8)) AS v(site, weight) USING (site)",
            "SELECT a.n, b.list FROM d AS a JOIN d AS b USING (site, share)",
            "SET datafusion.execution.parquet.pushdown_filters = true; SELECT n FROM d WHERE site = 's3.com'",
        ] {
            let expected = sandbox.rows("-t d=d", &format!("{LIBRARY} {query}"));
            assert!(!expected.is_empty(), "{query}");
            assert_eq!(sandbox.rows("-t d=d", query), expected, "{query}");
        }
    }
}

#[test]
fn a_filter_still_skips_files_by_their_statistics() {
    let sandbox = with_dataset("");
    for (filter, rows) in [("n BETWEEN 100 AND 199", 100), ("site > 't'", 0)] {
        let sql = format!("SELECT count(*) FROM d WHERE {filter}");
        let [read] = sandbox.figures("-t d=d", &sql, ["rows_read"]);
        assert_eq!(read, rows, "{filter}");
    }
}

#[test]
fn a_small_file_of_many_rows_is_computed_a_batch_at_a_time() {
    for rows in [50_000, 1_000_000] {
        let sandbox = Sandbox::new();
        let sql = format!("SELECT 'a.com' AS site, value AS n FROM range({rows})");
        sandbox.run("-o d --hash-by site", &sql).ok();
        let first = "SELECT 1 / (n - 40000) AS x FROM d LIMIT 1";
        assert_eq!(sandbox.rows("-t d=d --threads 1", first), ["0"]);
        let all = sandbox.rows("-t d=d", "SELECT count(*), max(n + 1) FROM d");
        assert_eq!(all, [format!("{rows},{rows}")]);
    }
}
