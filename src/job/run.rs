//! The course of a run: open the output, go through the statements, write, commit.

use std::sync::Arc;
use std::time::Instant;

use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, displayable};

use super::advice;
use super::builder::Job;
use super::report::{Report, Status};
use super::target::{DatasetTarget, Plan, Target};
use crate::cluster::Cluster;
use crate::dataset::{Change, Intake, Operation, Outcome, Removal};
use crate::error::{Error, Result};
use crate::input::Rejects;
use crate::monitor::Phase;
use crate::session::{Engine, Mode, Output, Script, Session, Tables};
use crate::store::{Access, Location};
use crate::write::{PlainFormat, WriteExec, receipts, write_plain};

struct Run<'a> {
    job: &'a mut Job,
    engine: &'a Engine,
    session: Session<'a>,
    cluster: Option<Cluster>,
    report: &'a mut Report,
}

impl Job {
    /// The report is there on failure too.
    pub(crate) async fn run_reporting(
        mut self,
        stop: impl Future<Output = ()>,
    ) -> (Report, Result<()>) {
        let started = Instant::now();
        let monitor = Arc::clone(&self.monitor);
        monitor.begin(Phase::Plan, None);
        let mut report = Report {
            dry_run: self.dry_run,
            ..Report::default()
        };
        let result = monitor
            .until(stop, Box::pin(self.run_with_engine(&mut report)))
            .await;
        self.stores.settle().await;
        match &result {
            Ok(status) => report.status = *status,
            Err(error) => report.error = Some(error.to_string()),
        }
        report.bytes_spilled = monitor.spilled();
        report.warnings = monitor.warnings();
        report.phases = monitor.phase_times();
        report.seconds = started.elapsed().as_secs_f64();
        (report, result.map(drop))
    }

    async fn run_with_engine(&mut self, report: &mut Report) -> Result<Status> {
        if self.cluster.is_some() && self.rejects.is_some() {
            return Err(Error::usage(
                "--rejects cannot go with --cluster: a retried task would count its bad rows twice",
            ));
        }
        let script = Script::parse(&self.source, &self.sql, &self.variables)?;
        let output = script.output(self.output.as_deref(), &self.output_options)?;
        let (stores, monitor) = (Arc::clone(&self.stores), Arc::clone(&self.monitor));
        let engine = Engine::new(&self.resources, &self.lists, stores, monitor)?;
        let session = Session {
            engine: &engine,
            script: &script,
            tables: self.given_tables()?,
            dry_run: self.dry_run,
        };
        let mut run = Run {
            job: self,
            engine: &engine,
            session,
            cluster: None,
            report,
        };
        let result = engine.tracking(run.all(output)).await;
        if let Some(cluster) = &mut run.cluster {
            cluster.release().await;
        }
        let on_cluster = run.cluster.as_ref().map_or(0, Cluster::rows_read);
        run.report.rows_read = engine.tally.rows() + on_cluster;
        run.report.files_read = engine.tally.files();
        let tables = &run.session.tables;
        run.report.rows_rejected = tables.rejects.as_ref().map_or(0, |rejects| rejects.count());
        match result {
            Err(error) => Err(tables.explain(error).await),
            status => status,
        }
    }

    fn given_tables(&self) -> Result<Tables> {
        let mut tables = Tables::default();
        for (name, path) in &self.tables {
            if tables
                .paths
                .insert(name.to_lowercase(), path.clone())
                .is_some()
            {
                return Err(Error::usage(format!(
                    "--table {name} is given twice; one glob, such as '{{a,b}}/*.csv', names several paths"
                )));
            }
        }
        for (table, key, value) in &self.table_options {
            let options = tables.options.entry(table.to_lowercase()).or_default();
            options.push((key.clone(), value.clone()));
        }
        if let Some((_, most)) = &self.rejects {
            tables.rejects = Some(Arc::new(Rejects::new(*most, &self.resources.temp_dir())?));
        }
        Ok(tables)
    }
}

/// What is left to do when every statement has been gone through.
enum Remaining {
    Nothing(Status),
    File(Arc<dyn ExecutionPlan>, Location, PlainFormat),
    Dataset(Arc<dyn ExecutionPlan>, Box<DatasetTarget>),
}

impl Run<'_> {
    async fn all(&mut self, output: Option<Output>) -> Result<Status> {
        let engine = self.engine;
        let remaining = engine
            .monitor
            .cancellable(self.statements(output.as_ref()))
            .await?;
        let output = output.unwrap_or_default();
        match remaining {
            Remaining::Nothing(status) => Ok(status),
            Remaining::File(query, file, format) => {
                self.write_file(query, &file, format, &output).await
            }
            Remaining::Dataset(query, target) => self.write_dataset(query, *target, &output).await,
        }
    }

    fn skip(&mut self, reason: String) -> Status {
        self.report.skipped_because = Some(reason);
        Status::Skipped
    }

    fn skip_repeated(&mut self, output: &Output) -> Status {
        let run_id = output.run_id.as_deref().unwrap_or_default();
        self.skip(format!(
            "{} has already committed the run id {run_id}",
            output.path
        ))
    }

    async fn statements(&mut self, output: Option<&Output>) -> Result<Remaining> {
        let (engine, script) = (self.engine, self.session.script);
        if let Some(url) = &self.job.cluster {
            self.cluster = Some(Cluster::connect(url, self.job.resources.threads, engine).await?);
        }
        // The output comes first, so that the job's own reads of it are no older than its base.
        let mut target = None;
        if let Some(output) = output {
            self.report.output = Some(output.path.clone());
            match Target::open(output, self.job.dry_run, &engine.stores, &engine.monitor).await? {
                Target::Done => return Ok(Remaining::Nothing(self.skip_repeated(output))),
                Target::Dataset(dataset) => {
                    self.session.tables.incremental = dataset.incremental(output).await?;
                    target = Some(Target::Dataset(dataset));
                }
                file => target = Some(file),
            }
        }
        self.session.open_given_tables().await?;
        for (index, step) in script.steps.iter().enumerate() {
            if self.session.tables.has_nothing_new() {
                let reason = format!(
                    "nothing new: {} has taken in every input file",
                    self.report.output.as_deref().unwrap_or_default()
                );
                return Ok(Remaining::Nothing(self.skip(reason)));
            }
            let query = self.session.prepare(step).await?;
            match (query, target.take_if(|_| index + 1 == script.steps.len())) {
                (Some(query), Some(Target::File(file, format))) => {
                    return Ok(Remaining::File(query, file, format));
                }
                (Some(query), Some(Target::Dataset(target))) => {
                    return Ok(Remaining::Dataset(query, target));
                }
                (None, Some(_)) => return Err(self.session.nothing_to_write(step)),
                (Some(query), _) if self.job.dry_run => self.show_plan(query.as_ref(), "").await?,
                (Some(_), _) if self.report.reader_left => {}
                (Some(query), _) => {
                    let rows = self.execute(query).await?;
                    self.job.rows.deliver(rows, self.report).await?;
                }
                (None, None) => {}
            }
        }
        if !self.job.dry_run {
            self.save_rejects().await?;
        }
        Ok(Remaining::Nothing(Status::Printed))
    }

    async fn execute(&mut self, plan: Arc<dyn ExecutionPlan>) -> Result<SendableRecordBatchStream> {
        self.engine.monitor.begin(Phase::Read, None);
        match &mut self.cluster {
            Some(cluster) => cluster.execute(plan, self.engine).await,
            None => self.engine.execute(plan),
        }
    }

    async fn show_plan(&mut self, query: &dyn ExecutionPlan, heading: &str) -> Result<()> {
        let text = format!("{heading}{}", displayable(query).indent(false));
        self.job.rows.show_plan(&text, self.report).await
    }

    async fn save_rejects(&self) -> Result<()> {
        if let (Some(rejects), Some((path, _))) = (&self.session.tables.rejects, &self.job.rejects)
        {
            rejects
                .save(&self.engine.stores.locate(path, &Access::default())?)
                .await?;
        }
        Ok(())
    }

    async fn write_file(
        &mut self,
        query: Arc<dyn ExecutionPlan>,
        file: &Location,
        format: PlainFormat,
        output: &Output,
    ) -> Result<Status> {
        if self.job.dry_run {
            self.show_plan(query.as_ref(), &format!("Write the file {file}\n"))
                .await?;
            return Ok(Status::Printed);
        }
        let engine = self.engine;
        let write = async {
            let rows = self.execute(query).await?;
            let encoding = (format, output.compression.unwrap_or_default());
            let (rows, upload) =
                write_plain(rows, file, encoding, &engine.context.task_ctx()).await?;
            if rows == 0 && output.mode == Some(Mode::Overwrite) && !output.allow_empty {
                return Err(no_rows(file));
            }
            self.save_rejects().await?;
            Ok((rows, upload))
        };
        let (rows, upload) = engine.monitor.cancellable(write).await?;
        engine.monitor.begin(Phase::Commit, None);
        self.report.bytes_written = upload.finish().await?;
        (self.report.rows_written, self.report.files_written) = (rows, 1);
        Ok(Status::Committed)
    }

    async fn write_dataset(
        &mut self,
        query: Arc<dyn ExecutionPlan>,
        target: DatasetTarget,
        output: &Output,
    ) -> Result<Status> {
        let engine = self.engine;
        let plan = target.plan(
            output,
            &query.schema(),
            self.job.lists.used(),
            &engine.monitor,
        )?;
        let query = stored_columns(query, &plan)?;
        let Plan {
            definition,
            mut removal,
            ..
        } = plan;
        let (dataset, operation) = (&target.dataset, target.operation);
        if self.job.dry_run {
            let heading = format!("Write {dataset}: {operation}, {}\n", definition.layout);
            self.show_plan(query.as_ref(), &heading).await?;
            return Ok(Status::Printed);
        }

        let staging = dataset.stage(target.base.as_ref()).await?;
        let write = async {
            let writer = WriteExec::new(query, definition.clone(), staging.directory.clone());
            let files = receipts(self.execute(Arc::new(writer)).await?).await?;
            if files.is_empty() && !matches!(removal, Removal::Nothing) && !output.allow_empty {
                return Err(no_rows(dataset));
            }
            if let Removal::Directories(scope) = &mut removal {
                scope.admit(&files)?;
            }
            self.save_rejects().await?;
            Ok(files)
        };
        let added = match engine
            .monitor
            .cancellable(staging.syncing(&engine.monitor, write))
            .await
        {
            Ok(files) => files,
            Err(error) => {
                if let Some(cluster) = &mut self.cluster {
                    cluster.release().await;
                }
                engine.stores.settle().await;
                return Err(staging.give_up(error).await);
            }
        };

        let advice = advice::on_files(&added, &definition.layout);
        let rows = added.iter().map(|file| file.rows).sum();
        let bytes = added.iter().map(|file| file.bytes).sum();
        let files = added.len() as u64;
        let afresh = operation == Operation::Overwrite;
        let change = Change {
            definition: Some(definition),
            added,
            removal,
            run_id: output.run_id.clone(),
            intake: self
                .session
                .tables
                .intake
                .take()
                .map(|files| Intake { files, afresh }),
            ..Change::new(operation)
        };
        match staging.commit(change, &engine.monitor).await? {
            Outcome::Repeated => Ok(self.skip_repeated(output)),
            Outcome::Committed(number) => {
                let report = &mut *self.report;
                (
                    report.rows_written,
                    report.files_written,
                    report.bytes_written,
                ) = (rows, files, bytes);
                (report.commit, report.advice) = (Some(number), advice);
                Ok(Status::Committed)
            }
        }
    }
}

fn no_rows(output: &dyn std::fmt::Display) -> Error {
    Error::failed(format!(
        "the query gives no rows, so {output} is left as it was; --allow-empty replaces rows with none"
    ))
}

/// The query's columns that are stored, under the names that the dataset has for them.
fn stored_columns(query: Arc<dyn ExecutionPlan>, plan: &Plan) -> Result<Arc<dyn ExecutionPlan>> {
    let (given, stored) = (query.schema(), plan.definition.schema.schema());
    let pairs = || plan.sources.iter().zip(stored.fields());
    if pairs().all(|(&source, field)| given.field(source).name() == field.name()) {
        return Ok(query);
    }
    let columns = pairs().map(|(&source, field)| {
        let column = Column::new(given.field(source).name(), source);
        (
            Arc::new(column) as Arc<dyn datafusion::physical_expr::PhysicalExpr>,
            field.name().clone(),
        )
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, query)?))
}
