//! Runs `tests/sql/*.slt` on a plain DataFusion session that has urlake's functions.

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use async_trait::async_trait;
use datafusion::prelude::{SessionConfig, SessionContext};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use urlake::{SuffixList, SuffixLists};

use crate::support::project;

pub type Rows = Vec<Vec<Option<String>>>;

/// A session with several partitions on any machine, and a suffix list named `mine`.
pub fn session() -> SessionContext {
    let ctx = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(3));
    let lists = SuffixLists::default();
    let mine = SuffixList::parse("com\nteracloud.com\n*.corp.example").unwrap();
    lists.insert("mine", mine).unwrap();
    urlake::register_with_lists(&ctx, &lists);
    ctx
}

pub async fn query(ctx: &SessionContext, sql: &str) -> urlake::Result<Rows> {
    Ok(rows(&ctx.sql(sql).await?.collect().await?))
}

pub fn rows(batches: &[RecordBatch]) -> Rows {
    let options = FormatOptions::default().with_null("NULL");
    let mut rows = Rows::new();
    for batch in batches {
        let first = rows.len();
        rows.resize(first + batch.num_rows(), Vec::new());
        for column in batch.columns() {
            let formatter = ArrayFormatter::try_new(column, &options).unwrap();
            let nulls = column.logical_nulls();
            for (index, row) in rows[first..].iter_mut().enumerate() {
                let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
                row.push(is_valid.then(|| formatter.value(index).to_string()));
            }
        }
    }
    rows
}

struct Database(SessionContext);

#[async_trait]
impl AsyncDB for Database {
    type Error = urlake::Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> urlake::Result<DBOutput<DefaultColumnType>> {
        let spell = |value: Option<String>| match value.as_deref() {
            None => "NULL".to_owned(),
            Some("") => "(empty)".to_owned(),
            Some(text) => text.to_owned(),
        };
        let rows = query(&self.0, sql).await?;
        let types = vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)];
        let rows = rows.into_iter();
        let rows = rows
            .map(|row| row.into_iter().map(spell).collect())
            .collect();
        Ok(DBOutput::Rows { types, rows })
    }

    async fn shutdown(&mut self) {}
}

#[tokio::test]
async fn every_script_passes() {
    let mut failures = Vec::new();
    for entry in std::fs::read_dir(project("tests/sql")).unwrap() {
        let mut runner = Runner::new(|| async { Ok(Database(session())) });
        if let Err(error) = runner.run_file_async(entry.unwrap().path()).await {
            failures.push(error.to_string());
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
