//! SQL over files in, hash partitions out: as other engines see them, and in little memory.

use crate::support::{Sandbox, each_once, project, views};

const JOB: &str = "SELECT id, host(url) AS host, domain(url) AS domain, tld(url) AS tld, \
                   hash_domain(domain(url)) AS bucket FROM views";

/// Saves the real URLs as `in.parquet` and `in.csv`.
fn real_urls(sandbox: &Sandbox) -> String {
    let source = project("../shared/reference/real_urls.tsv.gz")
        .display()
        .to_string();
    let load = format!(
        r"
import duckdb, pyarrow.dataset
duckdb.sql('SET enable_progress_bar = false')
expected = duckdb.sql('''SELECT row_number() OVER () AS id, url, host, domain, tld FROM read_csv(
    '{source}', delim='\t', quote='', header=true, nullstr=['', '\\N'])''').to_arrow_table()
"
    );
    sandbox.python(&format!(
        "{load}
for name in ['in.parquet', 'in.csv']:
    duckdb.sql(f\"COPY (SELECT id, url FROM expected) TO '{{name}}'\")"
    ));
    load
}

const CHECK_REAL_URLS: &str = "
found = duckdb.sql('''FROM read_parquet('out/**/*.parquet', filename=true, file_row_number=true)''').to_arrow_table()
count = lambda sql: duckdb.sql(f'SELECT count(*) FROM ({sql})').fetchall()[0][0]
assert count('SELECT id, host, domain, tld FROM expected EXCEPT ALL SELECT id, host, domain, tld FROM found') == 0
assert count('FROM found WHERE domain_partition <> coalesce(bucket, 0)') == 0
assert count('SELECT 1 FROM found GROUP BY domain_partition HAVING count(DISTINCT filename) > 1') == 0
assert count('FROM found QUALIFY domain < lag(domain) OVER (PARTITION BY filename ORDER BY file_row_number)') == 0
by_pyarrow = pyarrow.dataset.dataset('out', partitioning='hive').to_table()
assert count('SELECT id, domain, domain_partition FROM found EXCEPT ALL SELECT id, domain, domain_partition FROM by_pyarrow') == 0
import polars
print(len(found), len(by_pyarrow), len(polars.read_parquet('out/**/*.parquet', hive_partitioning=True)))";

#[test]
#[ignore = "needs ../shared/reference, and Python with DuckDB, pyarrow and Polars"]
fn real_urls_are_right_on_every_row_as_other_engines_read_them() {
    let sandbox = Sandbox::new();
    let load = real_urls(&sandbox);
    for input in ["in.parquet", "in.csv"] {
        sandbox
            .run(
                &format!("-t views={input} -o out --hash-by domain --mode overwrite"),
                JOB,
            )
            .ok();
        assert_eq!(
            sandbox.python(&(load.clone() + CHECK_REAL_URLS)),
            "23953 23953 23953\n"
        );
    }
}

#[test]
#[ignore = "needs MinIO, ../shared/reference, and Python with DuckDB, pyarrow and Polars"]
fn real_urls_go_from_s3_to_s3() {
    let sandbox = Sandbox::with_minio();
    let load = real_urls(&sandbox);
    sandbox.upload(
        "in/a.parquet",
        std::fs::read(sandbox.path("in.parquet")).unwrap(),
    );
    let (input, output) = (sandbox.s3("in"), sandbox.s3("out"));
    sandbox
        .run(
            &format!("-t views={input} -o {output} --hash-by domain"),
            JOB,
        )
        .ok();
    sandbox.download("out");
    assert_eq!(
        sandbox.python(&(load + CHECK_REAL_URLS)),
        "23953 23953 23953\n"
    );
}

#[test]
#[ignore = "needs Python with DuckDB and pyarrow"]
fn every_type_comes_back_unchanged_under_every_codec() {
    let sandbox = Sandbox::new();
    let same_rows = "
import duckdb, pyarrow.dataset, pyarrow.parquet
before = pyarrow.parquet.read_table('in.parquet')
after = pyarrow.dataset.dataset('out').to_table().sort_by('id')
assert after.to_pylist() == before.to_pylist()
sql = 'SELECT * FROM read_parquet(?, hive_partitioning=false) ORDER BY id'
old, new = (duckdb.execute(sql, [path]).to_arrow_table() for path in ['in.parquet', 'out/**/*.parquet'])
assert old.equals(new), (old.schema, new.schema)";
    sandbox.python(
        "import duckdb
duckdb.sql('''COPY (SELECT i AS id, COLUMNS(* EXCLUDE i) FROM (SELECT i,
    nullif('k' || i % 50, 'k0') AS k, (i * 1.25)::DECIMAL(30, 4) AS wide, (i / 8)::DECIMAL(9, 3) AS narrow,
    TIMESTAMP '2026-01-01' + to_microseconds(i * 1000003) AS micros, micros::TIMESTAMP_NS AS nanos,
    micros::TIMESTAMPTZ AS zoned, micros::DATE AS day, micros::TIME AS clock, i / 7 AS ratio,
    i % 3 = 0 AS flag, (i % 100)::TINYINT AS tiny, (18446744073709551615 - i)::UBIGINT AS huge,
    encode('b' || i) AS bytes, if(i % 5 = 0, NULL, [i, NULL, i + 1]) AS list,
    {'a': i, 'b': [{'c': 'x' || i}]} AS record, MAP {'m': i} AS map, uuid() AS uuid, '[1]'::JSON AS json
    FROM range(3000) t(i))) TO 'in.parquet' ''')",
    );
    for layout in ["--hash-by k --buckets 7", "--sort-by ratio", ""] {
        for codec in ["zstd", "snappy", "gzip", "none"] {
            let _first_time = std::fs::remove_dir_all(sandbox.path("out"));
            let flags = format!("-t t=in.parquet -o out {layout} --compression {codec}");
            sandbox.run(&flags, "SELECT * FROM t").ok();
            sandbox.python(same_rows);
        }
    }
}

#[test]
fn a_job_that_spills_still_gives_one_sorted_file_a_bucket() {
    let sandbox = Sandbox::new();
    let even = views(0..150_000);
    let skewed = format!(
        "SELECT id, url, CASE WHEN id % 10 = 0 THEN site ELSE 'big.com' END AS site FROM ({even})"
    );
    for (sql, order) in [(&even, ""), (&skewed, ""), (&skewed, "--sort-by url")] {
        let flags = format!(
            "-o out --mode overwrite --hash-by site --buckets 8 {order} --memory-limit 6M --threads 2"
        );
        sandbox
            .run(
                &format!("{flags} --temp-dir spill --report report.json"),
                sql,
            )
            .ok();
        assert!(
            sandbox.json("report.json")["bytes_spilled"]
                .as_u64()
                .unwrap()
                > 0
        );
        assert_eq!(sandbox.data_files("out").len(), 8);
        assert_eq!(sandbox.files("spill"), [""; 0]);
        assert_eq!(sandbox.tally("out"), each_once(0..150_000));
        sandbox.urlake(&["verify", "out"]).ok();
    }
}

#[test]
fn a_spill_stays_under_three_times_the_input() {
    let sandbox = Sandbox::new();
    let input = "SELECT value AS id, 'https://www.site' || (value % 999) || '.com/articles/'
        || md5(value::text) AS url FROM range(100000)";
    sandbox.run("-o in.parquet", input).ok();
    let flags = "-t t=in.parquet -o out --hash-by site --buckets 64 --memory-limit 4M --threads 1";
    let wider = "SELECT id, url, domain(url) AS site FROM t";
    let flags = format!("{flags} --report report.json");
    sandbox.run(&flags, wider).ok();
    let input_bytes = sandbox.path("in.parquet").metadata().unwrap().len();
    let spilled = sandbox.json("report.json")["bytes_spilled"]
        .as_u64()
        .unwrap();
    assert!(
        (2 * input_bytes..3 * input_bytes).contains(&spilled),
        "{spilled} for {input_bytes}"
    );
    assert_eq!(sandbox.tally("out"), each_once(0..100_000));
    sandbox.urlake(&["verify", "out"]).ok();
}

#[test]
fn files_roll_at_their_largest_size() {
    let sandbox = Sandbox::new();
    for (output, layout) in [("flat", ""), ("hashed", "--hash-by site --buckets 2")] {
        sandbox
            .run(
                &format!("-o {output} {layout} --max-file-size 64K"),
                &views(0..30_000),
            )
            .ok();
        let files = sandbox.data_files(output);
        assert!(files.len() > 6, "{files:?}");
        for file in files {
            assert!(
                sandbox.path(&file).metadata().unwrap().len() <= 64 << 10,
                "{file}"
            );
        }
        assert_eq!(sandbox.tally(output), each_once(0..30_000));
    }
}

#[test]
fn null_keys_go_to_bucket_0_and_integers_hash_as_text() {
    let sandbox = Sandbox::new();
    let keys = "SELECT * FROM (VALUES ('eikhart.com', 7), (NULL, NULL)) t(site, n)";
    sandbox.run("-o text --hash-by site", keys).ok();
    let directories: Vec<_> = sandbox
        .data_files("text")
        .iter()
        .map(|file| file.split('/').nth(1).unwrap().to_owned())
        .collect();
    assert_eq!(directories, ["site_partition=0", "site_partition=2742"]);
    sandbox
        .run("-o numbers --hash-by n --hash-method md5", keys)
        .ok();
    let sql = "SELECT n_partition = coalesce(hash_domain(n::text, 4000, 'md5'), 0) FROM d";
    assert_eq!(sandbox.rows("-t d=numbers", sql), ["true", "true"]);
}

#[test]
fn each_mistake_gets_its_cause_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run("-o views.parquet", &views(0..5000)).ok();
    let whole = std::fs::read(sandbox.path("views.parquet")).unwrap();
    sandbox.write("cut/a.parquet", &whole);
    sandbox.write("cut/b.parquet", &whole[..whole.len() / 2]);
    sandbox.write("taken/notes.txt", "mine");
    let all = "SELECT * FROM t";
    for (flags, sql, words) in [
        (
            "-t t=logs/*.csv -o out",
            all,
            &["no file matches logs/*.csv"][..],
        ),
        (
            "-t t=views.parquet -o out",
            "SELECT\n  ulr FROM t",
            &["SQL:2:3", "did you mean url?"],
        ),
        (
            "-t t=views.parquet -o out",
            "SELECT id FROM t WHERE",
            &["SQL:1:", "syntax error"],
        ),
        (
            "-t t=views.parquet -o out",
            "SELECT domian(url) FROM t",
            &["SQL:1:8", "domain"],
        ),
        (
            "-t t=views.parquet -o out --hash-by sight",
            all,
            &["--hash-by sight", "there is no column"],
        ),
        (
            "-t t=cut -o out --hash-by site",
            all,
            &["cut/b.parquet", "truncated"],
        ),
        (
            "-t t=views.parquet -o out --hash-by site",
            "SELECT site, 1 / (id - 4000) FROM t",
            &["Divide by zero"],
        ),
        (
            "-t t=views.parquet -o out.parquet",
            "SELECT FROM t",
            &["no column"],
        ),
        (
            "-t t=views.parquet -o taken",
            all,
            &["taken already holds data", "notes.txt"],
        ),
    ] {
        sandbox.run(flags, sql).exits(1, words);
        assert!(!sandbox.path("out").exists(), "{flags}");
    }
    assert_eq!(sandbox.files("taken"), ["taken/notes.txt"]);
}

#[test]
fn a_wrong_command_line_exits_2() {
    let sandbox = Sandbox::new();
    for (flags, word) in [
        ("--hash-by a", "needs --output"),
        ("-o out --hash-by a --buckets 0", "--buckets"),
        ("-o out --hash-by a --partition-by b", "needs --buckets"),
        ("-o out --max-file-size 5G", "4G"),
        ("-o out.csv --mode append", "plain file"),
        ("--memory-limit lots", "not a size"),
        ("--threads 0", "--threads"),
        ("-t t", "NAME=PATH"),
        ("--table-option nobody.delimiter=;", "nobody"),
    ] {
        sandbox
            .run(flags, "SELECT 'x' AS a, 1 AS b")
            .exits(2, &[word]);
    }
    assert_eq!(sandbox.files(""), [""; 0]);
}
