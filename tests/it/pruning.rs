//! A filter opens only the files that can match, and misses no row.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::sql::{Rows, job};
use crate::support::{Sandbox, views};

#[test]
fn plain_filters_open_only_their_files() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "-o d --partition-by day --hash-by site --buckets 4000",
            &views(0..300),
        )
        .ok();
    sandbox.write("wanted.csv", "name\nsite1.com\nsite2.com\n");
    for (filter, rows, files) in [
        ("site = 'site1.com'", 4, 3),
        ("'site1.com' = site AND day = 2", 1, 1),
        (
            "site IN ('site1.com', 'site2.com', 'a.com', 'b.com', 'c.com')",
            8,
            6,
        ),
        ("site = 'site1.com' OR site = 'site2.com'", 8, 6),
        ("site IN (SELECT name FROM wanted)", 8, 1 + 6),
        ("site IN ('site1.com', NULL)", 4, 3),
        ("site = $site", 4, 3),
        ("day > 5", 0, 0),
    ] {
        let flags = "-t d=d -t wanted=wanted.csv --var site=site1.com --report r.json";
        assert_eq!(
            sandbox
                .rows(flags, &format!("SELECT id FROM d WHERE {filter}"))
                .len(),
            rows,
            "{filter}"
        );
        assert_eq!(sandbox.json("r.json")["files_read"], files, "{filter}");
    }
    let plan = sandbox
        .run(
            "-t d=d",
            "EXPLAIN SELECT id FROM d WHERE site = 'site1.com' AND day = 2",
        )
        .ok();
    let mut shown = sandbox.data_files("d");
    shown.retain(|file| plan.contains(file));
    assert_eq!(shown.len(), 1, "{plan}");
}

#[test]
fn a_lookup_in_a_large_file_skips_row_groups() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "-o d --hash-by k --buckets 1",
            "SELECT value % 1000 AS k FROM range(500000)",
        )
        .ok();
    assert_eq!(
        sandbox.rows(
            "-t d=d --report r.json",
            "SELECT count(*) FROM d WHERE k = 3"
        ),
        ["500"]
    );
    assert!(sandbox.json("r.json")["rows_read"].as_u64().unwrap() <= 128 << 10);
}

const KEYS: [&str; 10] = [
    "'7'",
    "'007'",
    "'-3'",
    "'12'",
    "''",
    "'a.com'",
    "'www.a.com'",
    "'A.com'",
    "'é'",
    "NULL",
];

fn filters(constants: Vec<&'static str>) -> impl Strategy<Value = String> {
    let constant = || prop::sample::select(constants.clone());
    let list = || prop::collection::vec(constant(), 1..6);
    let comparison = prop::sample::select(vec!["=", "=", "=", "<>", "<", "IS NOT DISTINCT FROM"]);
    let leaf = prop_oneof![
        3 => (comparison, constant()).prop_map(|(op, value)| format!("(k {op} {value})")),
        2 => list().prop_map(|values| format!("k IN ({})", values.join(", "))),
        1 => Just("k IS NULL".to_owned()),
        1 => Just("k::text = '7'".to_owned()),
        1 => Just("try_cast(k AS BIGINT) = 7".to_owned()),
        1 => (0..3).prop_map(|day| format!("day >= {day}")),
        1 => (0..30).prop_map(|id| format!("id < {id}")),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        prop_oneof![
            2 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a} OR {b})")),
            2 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a} AND {b})")),
            1 => inner.prop_map(|a| format!("NOT ({a})")),
        ]
    })
}

async fn run(sql: String) -> (Rows, u64) {
    let (mut rows, report) = job(&sql).await.expect(&sql);
    rows.sort();
    (rows, report.files_read)
}

#[tokio::test(flavor = "multi_thread")]
async fn pruned_and_unpruned_reads_agree() {
    let (sandbox, mut runner) = (Sandbox::new(), TestRunner::deterministic());
    let mut pruned_reads = 0;
    for (key_type, method) in [
        ("TEXT", "farm"),
        ("TEXT", "prefix"),
        ("TEXT", "md5"),
        ("BIGINT", "md5"),
        ("SMALLINT", "farm"),
        ("INT UNSIGNED", "prefix"),
    ] {
        let name = sandbox
            .path(&format!("{key_type}-{method}"))
            .display()
            .to_string();
        let table = format!(
            "SELECT value AS id, value % 3 AS day, try_cast([{}][value % 10 + 1] AS {key_type}) AS k FROM range(30)",
            KEYS.join(", ")
        );
        run(format!("COPY ({table}) TO '{name}' PARTITIONED BY (day) OPTIONS (hash_by 'k', buckets 5, hash_method '{method}')")).await;
        run(format!("COPY ({table}) TO '{name}.parquet'")).await;
        let (_, all_files) = run(format!("SELECT id FROM '{name}'")).await;
        let constants = match key_type {
            "TEXT" => KEYS.to_vec(),
            _ => vec![
                "7",
                "-3",
                "12",
                "'007'",
                "7.0",
                "7.5",
                "NULL",
                "99999999999",
            ],
        };
        for _ in 0..20 {
            let mut filter = filters(constants.clone())
                .new_tree(&mut runner)
                .unwrap()
                .current();
            if filter.len() % 4 == 0 {
                filter += &format!(" AND k IN (SELECT k FROM '{name}.parquet' WHERE id % 4 = 1)");
            }
            let (pruned, files) = run(format!("SELECT id FROM '{name}' WHERE {filter}")).await;
            let (plain, _) = run(format!("SELECT id FROM '{name}.parquet' WHERE {filter}")).await;
            assert_eq!(pruned, plain, "{key_type} {method}: {filter}");
            pruned_reads += usize::from(files < all_files);
        }
    }
    assert!(pruned_reads > 40, "only {pruned_reads} reads were pruned");
}
