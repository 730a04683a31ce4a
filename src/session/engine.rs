//! Builds the [`Engine`], a DataFusion context with urlake's functions, stores, SQL corrections and
//! resource limits. Plans that run in this process are executed through it.

use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};

use super::macros;
use super::planner::Planner;
use super::resources::Resources;
use super::tally::Tally;
use crate::error::Result;
use crate::group::with_text_grouping;
use crate::join::with_spilling_joins;
use crate::runtime::{Monitor, Settings};
use crate::script::MAX_NESTING;
use crate::sql;
use crate::store::Stores;
use crate::udf::{SuffixLists, register_with_lists};
use crate::write::WriteContext;

const PROGRESS_POLL: Duration = Duration::from_millis(200);

pub(crate) struct Engine {
    pub(crate) context: SessionContext,
    pub(crate) stores: Arc<Stores>,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) tally: Tally,
    pub(super) planner: Planner,
}

impl Engine {
    pub(crate) fn new(
        resources: &Resources,
        lists: &SuffixLists,
        stores: Arc<Stores>,
        monitor: Arc<Monitor>,
    ) -> Result<Self> {
        let threads = resources.threads()?;
        let planner = Planner::start()?;
        // Finding the default memory limit is slow enough to show in a short query, so it is done
        // once.
        let resources = &Resources {
            memory_limit: Some(resources.memory_limit()?),
            ..resources.clone()
        };
        let write_context = WriteContext {
            monitor: Arc::clone(&monitor),
            temp_dir: resources.temp_dir(),
            threads,
        };
        let mut config = SessionConfig::new()
            .with_target_partitions(threads)
            .with_information_schema(true)
            .with_option_extension(Settings::default())
            .with_extension(Arc::new(write_context));
        let options = config.options_mut();
        options.sql_parser.collect_spans = true;
        options.set(
            "datafusion.sql_parser.recursion_limit",
            &MAX_NESTING.to_string(),
        )?;
        // Few row groups are smaller than this, and each piece of a file reads its footer again.
        options.optimizer.repartition_file_min_size = 4 << 20;
        // A sort sets this much aside for each thread, which a small limit must be able to give.
        let reserve = &mut options.execution.sort_spill_reservation_bytes;
        *reserve = (*reserve).min(resources.memory_limit()? as usize / threads / 8);

        let builder = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(resources.runtime(&stores)?)
            .with_default_features();
        let mut state = sql::corrected(builder)?;
        macros::enable(&mut state)?;
        let context = SessionContext::new_with_state(state);
        register_with_lists(&context, lists);
        Ok(Self {
            context,
            stores,
            monitor,
            tally: Tally::default(),
            planner,
        })
    }

    /// Runs a plan in this process.
    pub(crate) fn execute(
        &self,
        plan: Arc<dyn ExecutionPlan>,
    ) -> Result<SendableRecordBatchStream> {
        let plan = self.with_own_nodes(plan)?;
        self.tally.watch(&plan);
        Ok(execute_stream(plan, self.context.task_ctx())?)
    }

    /// Puts urlake's nodes in the place of DataFusion's, for a plan that runs in this process.
    pub(super) fn with_own_nodes(
        &self,
        mut plan: Arc<dyn ExecutionPlan>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        if Settings::of(self.context.copied_config().options()).text_grouping {
            plan = with_text_grouping(plan)?;
        }
        with_spilling_joins(plan)
    }

    /// Runs `work`, and keeps the monitor told of how far its scans are.
    pub(crate) async fn tracking<T>(&self, work: impl Future<Output = T>) -> T {
        let poll = async {
            loop {
                tokio::time::sleep(PROGRESS_POLL).await;
                self.monitor
                    .has_read(self.tally.rows(), self.tally.expected_rows());
            }
        };
        tokio::select! {
            result = work => result,
            never = poll => never,
        }
    }
}
