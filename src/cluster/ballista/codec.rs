//! Serialises urlake's own scans, writer and functions, which Ballista does not know, so that a
//! plan can be sent to executors. No credential is ever serialised: each process uses its own.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::common::internal_datafusion_err;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::from_proto::{
    parse_physical_expr, parse_protobuf_file_scan_config, parse_table_schema_from_proto,
};
use datafusion_proto::physical_plan::to_proto::{
    serialize_file_scan_config, serialize_physical_expr,
};
use datafusion_proto::physical_plan::{
    AsExecutionPlan, PhysicalExtensionCodec, PhysicalPlanDecodeContext,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{ParquetScanExecNode, PhysicalPlanNode};
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::pack::PackExec;
use crate::dataset::DatasetDefinition;
use crate::input::{TextReader, TextSpec};
use crate::scan::{ParquetReader, ParquetSpec, SurvivingRows, file_scan};
use crate::store::{self, Stores};
use crate::udf;
use crate::write::WriteExec;

/// The first byte of urlake's nodes. No Protocol Buffers message begins with it, which tells them
/// from Ballista's nodes.
const MARK: u8 = 0;

#[derive(Debug)]
pub(super) struct Codec {
    ballista: BallistaPhysicalExtensionCodec,
    stores: Arc<Stores>,
}

#[derive(Serialize, Deserialize)]
enum EncodedNode {
    Scan(Scan),
    Pack(DatasetDefinition),
    Write {
        definition: DatasetDefinition,
        store: String,
        staging: String,
    },
}

#[derive(Serialize, Deserialize)]
struct Scan {
    reader: Reader,
    /// The files, columns and filter, as DataFusion's message for a Parquet scan, in base64.
    files: String,
    /// Each file's ETag, which that message drops. A reader needs it to notice a replaced file.
    tags: Vec<Option<String>>,
    /// The rows of each file that an Iceberg or Delta table has not deleted. The message drops
    /// these too.
    surviving: Vec<Option<SurvivingRows>>,
}

#[derive(Serialize, Deserialize)]
enum Reader {
    Parquet(ParquetSpec),
    Text(Box<TextSpec>),
}

fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

impl Codec {
    pub(super) fn new(stores: &Arc<Stores>) -> Self {
        Self {
            ballista: BallistaPhysicalExtensionCodec::default(),
            stores: Arc::clone(stores),
        }
    }

    fn describe(
        &self,
        scan: &FileScanConfig,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Scan> {
        let source = scan.file_source();
        let parquet = source
            .downcast_ref()
            .map(ParquetReader::spec)
            .map(Reader::Parquet);
        let text = source
            .downcast_ref()
            .map(TextReader::spec)
            .map(|spec| Reader::Text(spec.into()));
        let message = ParquetScanExecNode {
            base_conf: Some(serialize_file_scan_config(scan, self, converter)?),
            predicate: source
                .filter()
                .map(|filter| serialize_physical_expr(&filter, self))
                .transpose()?,
            ..ParquetScanExecNode::default()
        };
        let mut bytes = Vec::new();
        PhysicalPlanNode {
            physical_plan_type: Some(PhysicalPlanType::ParquetScan(message)),
        }
        .try_encode(&mut bytes)?;
        // A disk's tag holds an inode, which another machine's mount may number differently.
        let is_local = store::is_local(&scan.object_store_url);
        let files = || scan.file_groups.iter().flat_map(FileGroup::iter);
        let tagged = files().filter(|_| !is_local);
        Ok(Scan {
            reader: parquet
                .or(text)
                .ok_or_else(|| internal_datafusion_err!("an unknown reader"))?,
            files: BASE64_STANDARD.encode(bytes),
            tags: tagged.map(|file| file.object_meta.e_tag.clone()).collect(),
            surviving: files().map(SurvivingRows::of).collect(),
        })
    }

    fn rebuild(
        &self,
        scan: Scan,
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<FileScanConfig> {
        let message =
            PhysicalPlanNode::try_decode(&BASE64_STANDARD.decode(scan.files).map_err(external)?)?;
        let Some(PhysicalPlanType::ParquetScan(ParquetScanExecNode {
            base_conf: Some(files),
            predicate,
            ..
        })) = message.physical_plan_type
        else {
            return Err(internal_datafusion_err!("a scan without files"));
        };
        let schema = parse_table_schema_from_proto(&files)?;
        let filter = predicate
            .map(|filter| parse_physical_expr(&filter, context, schema.table_schema(), self));
        let mut source = match scan.reader {
            Reader::Parquet(spec) => ParquetReader::from_spec(spec, schema),
            Reader::Text(spec) => TextReader::from_spec(*spec, schema),
        };
        if let Some(filter) = filter {
            let pushed =
                source.try_pushdown_filters(vec![filter?], context.session_config().options())?;
            source = pushed.updated_node.unwrap_or(source);
        }
        let decoding = PhysicalPlanDecodeContext::new(context, self);
        let mut config = parse_protobuf_file_scan_config(&files, &decoding, converter, source)?;
        let (mut tags, mut surviving) = (scan.tags.into_iter(), scan.surviving.into_iter());
        for group in &mut config.file_groups {
            let mut files = std::mem::take(group).into_inner();
            for file in &mut files {
                file.object_meta.e_tag = tags.next().flatten();
                if let Some(rows) = surviving.next().flatten() {
                    rows.attach_to(file);
                }
            }
            *group = FileGroup::new(files);
        }
        Ok(config)
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let described = if let Some(scan) = file_scan(node.as_ref()) {
            EncodedNode::Scan(self.describe(scan, converter)?)
        } else if let Some(packer) = node.downcast_ref::<PackExec>() {
            EncodedNode::Pack(packer.definition.clone())
        } else if let Some(writer) = node.downcast_ref::<WriteExec>() {
            EncodedNode::Write {
                definition: writer.definition.clone(),
                store: writer.staging.url.to_string(),
                staging: writer.staging.path.to_string(),
            }
        } else {
            return self.ballista.try_encode(node, bytes, converter);
        };
        bytes.push(MARK);
        serde_json::to_writer(bytes, &described).map_err(external)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [MARK, json @ ..] = bytes else {
            return self.ballista.try_decode(bytes, inputs, context, converter);
        };
        match (serde_json::from_slice(json).map_err(external)?, inputs) {
            (EncodedNode::Scan(scan), _) => Ok(DataSourceExec::from_data_source(
                self.rebuild(scan, context, converter)?,
            )),
            (EncodedNode::Pack(definition), [input]) => {
                Ok(Arc::new(PackExec::new(Arc::clone(input), definition)))
            }
            (
                EncodedNode::Write {
                    definition,
                    store,
                    staging,
                },
                [input],
            ) => {
                let staging = self
                    .stores
                    .at(ObjectStoreUrl::parse(store)?, Path::parse(staging)?)?;
                Ok(Arc::new(WriteExec::with_tasks(
                    Arc::clone(input),
                    definition,
                    staging,
                    true,
                )))
            }
            _ => Err(internal_datafusion_err!("the writer needs one input")),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend(udf::encode(function).unwrap_or_default());
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        Ok(udf::decode(name, bytes)?)
    }
}
