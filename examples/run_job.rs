//! Writes `fixtures/views.csv` by domain, and then looks one domain up.
//!
//! Run it with `cargo run --example run_job`.

use urlake::Job;

#[tokio::main]
async fn main() -> urlake::Result<()> {
    let written = Job::new("SELECT ts, domain(url) AS domain, tidy_url(url) AS page FROM views")
        .table("views", "fixtures/views.csv")
        .output("out/example")
        .output_option("hash_by", "domain")
        .output_option("mode", "overwrite")
        .run()
        .await?;
    println!(
        "{} rows in {} files",
        written.rows_written, written.files_written
    );

    let lookup = Job::new("SELECT page FROM by_domain WHERE domain = $domain")
        .table("by_domain", "out/example")
        .var("domain", "example.co.uk")
        .on_rows(|batch| println!("a batch of {} rows", batch.num_rows()))
        .run()
        .await?;
    println!("from {} file", lookup.files_read);
    Ok(())
}
