//! `inspect`, `verify`, `repair`, `compact` and `bucket`.

use std::fs;

use crate::support::{Sandbox, each_once, views};

fn with_dataset() -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "-o d --hash-by site --buckets 4 --run-id first",
            &views(0..1000),
        )
        .ok();
    let files = sandbox.data_files("d");
    (sandbox, files)
}

#[test]
fn inspect_gives_the_figures_the_spread_and_the_history() {
    let (sandbox, _) = with_dataset();
    let heavy = "SELECT value AS id, 0 AS day, 'big.com' AS site, '' AS url FROM range(9000)";
    sandbox
        .run("-o d --mode append", heavy)
        .exits(0, &["heavy skew"]);
    let json: serde_json::Value =
        serde_json::from_str(&sandbox.urlake(&["inspect", "d", "--json"]).ok()).unwrap();
    assert_eq!((&json["rows"], &json["files"]), (&10_000.into(), &5.into()));
    assert_eq!(json["history"][0]["run_id"], "first");
    let bucket = sandbox.urlake(&["bucket", "d", "big.com"]).ok();
    assert_eq!(
        json["skew"]["heaviest"][0]["bucket"].to_string(),
        bucket.trim()
    );
    let text = sandbox.urlake(&["inspect", "d"]).ok();
    for part in [
        "--hash-by site --buckets 4",
        "8192 to 16383       1 █",
        "Heaviest buckets",
        "append",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn bucket_agrees_with_where_rows_lie() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "-o d --hash-by id --buckets 50 --hash-method md5",
            "SELECT * FROM (VALUES (-5), (7)) t(id)",
        )
        .ok();
    let stored = sandbox
        .run("-t d=d", "SELECT id_partition FROM d ORDER BY id")
        .ok();
    assert_eq!(
        stored,
        format!(
            "id_partition\n{}",
            sandbox.urlake(&["bucket", "d", "-5", "007"]).ok()
        )
    );
    sandbox
        .urlake(&["bucket", "d", "seven"])
        .exits(1, &["not an integer"]);
}

#[test]
fn verify_names_a_missing_a_truncated_a_stray_and_a_moved_file() {
    let (sandbox, files) = with_dataset();
    sandbox.write("d/_SUCCESS", "");
    sandbox
        .urlake(&["verify", "d"])
        .exits(0, &["1000 rows in 4 files"]);
    fs::remove_file(sandbox.path(&files[0])).unwrap();
    sandbox.write(&files[1], "PAR1");
    sandbox.write("d/site_partition=1/extra.parquet", "x");
    let moved = files[2].replace("=3", "=4");
    fs::rename(sandbox.path(&files[2]), sandbox.path(&moved)).unwrap();
    let faults = [
        format!("missing: {}", files[0]),
        format!("truncated: {}", files[1]),
        format!("misplaced: {moved}"),
        "stray: d/site_partition=1/extra.parquet".to_owned(),
        "4 faults".to_owned(),
    ];
    sandbox
        .urlake(&["verify", "d"])
        .exits(1, &faults.each_ref().map(String::as_str));
}

#[test]
fn verify_reads_the_rows_themselves() {
    let sandbox = Sandbox::new();
    let keys = "SELECT * FROM (VALUES ('a.com'), ('b.com')) t(site)";
    sandbox
        .run("-o d --hash-by site --compression none", keys)
        .ok();
    let files = sandbox.data_files("d");
    fs::copy(sandbox.path(&files[0]), sandbox.path(&files[1])).unwrap();
    let mut damaged = fs::read(sandbox.path(&files[0])).unwrap();
    damaged[4..24].fill(0xFF);
    sandbox.write(&files[0], damaged);
    let words = [
        &format!("misplaced: {} holds the key", files[1]),
        &format!("unreadable: {}", files[0]),
    ];
    sandbox
        .urlake(&["verify", "d"])
        .exits(1, &words.map(String::as_str));
}

#[test]
fn a_missing_file_fails_reads_until_it_is_forgotten() {
    let (sandbox, files) = with_dataset();
    let others = sandbox.rows("-t d=d", "SELECT count(*) FROM d WHERE site_partition <> 1");
    fs::remove_file(sandbox.path(&files[0])).unwrap();
    sandbox.urlake(&["repair", "d"]).ok();
    sandbox
        .run("-t d=d", "SELECT count(*) FROM d")
        .exits(1, &[&files[0], "--forget-missing"]);
    sandbox
        .urlake(&["repair", "d", "--forget-missing"])
        .exits(0, &[&files[0]]);
    assert_eq!(sandbox.rows("-t d=d", "SELECT count(*) FROM d"), others);
    sandbox.urlake(&["verify", "d"]).ok();
}

#[test]
fn compact_leaves_one_file_a_directory_and_then_nothing_to_do() {
    let (sandbox, _) = with_dataset();
    for start in [1000, 1100] {
        sandbox
            .run("-o d --mode append", &views(start..start + 100))
            .ok();
    }
    sandbox
        .urlake(&["compact", "d"])
        .exits(0, &["in 12 files are now in 4"]);
    assert_eq!(sandbox.data_files("d").len(), 4);
    assert_eq!(sandbox.tally("d"), each_once(0..1200));
    sandbox.urlake(&["verify", "d"]).ok();
    sandbox
        .urlake(&["compact", "d"])
        .exits(0, &["no small files"]);
}

#[test]
fn no_command_takes_a_plain_directory_for_a_dataset() {
    let sandbox = Sandbox::new();
    sandbox.write("plain/a.csv", "a\n1\n");
    for command in ["inspect", "verify", "repair", "compact"] {
        sandbox
            .urlake(&[command, "plain"])
            .exits(1, &["plain is not a urlake dataset"]);
    }
    assert_eq!(sandbox.files(""), ["plain/a.csv"]);
}
