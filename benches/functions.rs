//! The four main functions, on one core and over whole Arrow arrays.
//!
//! The URLs are generated, unless `URLAKE_BENCH_URLS` names a file that has one on each line.

use std::hint::black_box;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use datafusion::common::DFSchema;
use datafusion::prelude::SessionContext;

/// Too many for the branch predictor to learn by heart.
const ROWS: u64 = 1 << 17;
const BATCH_ROWS: usize = 8192;

fn generated_url(row: u64) -> String {
    let mut draws = 0;
    let mut draw = |below: usize| {
        draws += 1;
        farmhash2::hash64_with_seed(&row.to_le_bytes(), draws) as usize % below
    };
    let mut word = || {
        let syllables = [
            "ban", "de", "ki", "lo", "mer", "nu", "pa", "ro", "stan", "ve",
        ];
        let length = 2 + draw(3);
        (0..length).map(|_| syllables[draw(10)]).collect::<String>()
    };
    let [site, section, first, second] = [word(), word(), word(), word()];
    let scheme = if draw(10) == 0 { "http" } else { "https" };
    let subdomain = ["www.", "www.", "www.", "", "", "cdn.eu."][draw(6)];
    let suffix = [
        "com",
        "com",
        "com",
        "com",
        "org",
        "de",
        "co.uk",
        "github.io",
    ][draw(8)];
    let rest = match draw(8) {
        0 | 1 => String::new(),
        2 => format!("/{}", draw(10_000_000)),
        3 => format!("/{:016x}/edit", draw(usize::MAX)),
        4 => format!("?utm_source={first}&id={}", draw(100_000)),
        _ => format!("/{first}-{second}"),
    };
    format!("{scheme}://{subdomain}{site}.{suffix}/{section}{rest}")
}

fn urls() -> Vec<String> {
    match std::env::var_os("URLAKE_BENCH_URLS") {
        Some(path) => {
            let text = std::fs::read_to_string(path).expect("URLAKE_BENCH_URLS names a text file");
            text.lines().map(String::from).collect()
        }
        None => (0..ROWS).map(generated_url).collect(),
    }
}

fn batch(urls: &[String]) -> RecordBatch {
    let hosts = urls.iter().map(|url| urlake::url::host(url));
    let hosts: ArrayRef = Arc::new(hosts.collect::<StringViewArray>());
    let urls: ArrayRef = Arc::new(StringViewArray::from_iter_values(urls));
    RecordBatch::try_from_iter_with_nullable([("url", urls, true), ("host", hosts, true)]).unwrap()
}

fn functions(criterion: &mut Criterion) {
    let urls = urls();
    let batches: Vec<RecordBatch> = urls.chunks(BATCH_ROWS).map(batch).collect();
    let schema = DFSchema::try_from(batches[0].schema()).unwrap();
    let ctx = SessionContext::new();
    urlake::register_all(&ctx);

    let mut group = criterion.benchmark_group("functions");
    group.throughput(Throughput::Elements(urls.len() as u64));
    for call in [
        "domain(url)",
        "extract_domain(host)",
        "tidy_url(url)",
        "tidy_url(url, 'presto')",
        "hash_domain(host)",
    ] {
        let expression = ctx.parse_sql_expr(call, &schema).unwrap();
        let expression = ctx.create_physical_expr(expression, &schema).unwrap();
        group.bench_function(call, |bencher| {
            bencher.iter(|| {
                for batch in &batches {
                    black_box(expression.evaluate(batch).unwrap());
                }
            });
        });
    }
    group.finish();
}

criterion_group!(benches, functions);
criterion_main!(benches);
