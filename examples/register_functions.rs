//! Adds urlake's functions to a DataFusion session, and replaces a suffix list while it runs.

use datafusion::error::Result;
use datafusion::prelude::SessionContext;
use urlake::{SuffixList, SuffixLists};

const QUERY: &str = "
    SELECT domain(url), tld(url, 'sites') AS site, tidy_url(url) AS page, hash_domain(url) AS bucket
    FROM (VALUES
        ('https://www.example.co.uk/orders/1234567?ref=mail'),
        ('https://eu.mail.example.com/inbox/7')
    ) visits(url)";

#[tokio::main]
async fn main() -> Result<()> {
    let lists = SuffixLists::default();
    lists.insert("sites", SuffixList::parse("example.com")?)?;

    let ctx = SessionContext::new();
    urlake::register_with_lists(&ctx, &lists);
    ctx.sql(QUERY).await?.show().await?;

    let mut staged = lists.stage("sites");
    staged.add("example.co.uk")?;
    staged.add("mail.example.com")?;
    staged.commit()?;
    ctx.sql(QUERY).await?.show().await
}
