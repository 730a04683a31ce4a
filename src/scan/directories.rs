//! Which directories a query's filters can match.

use arrow::array::{Array, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;

/// The rows of `directories` that pass every filter which its columns alone can decide.
pub(crate) fn matching_rows(
    state: &dyn Session,
    directories: &RecordBatch,
    filters: &[Expr],
) -> Result<BooleanArray> {
    let schema = DFSchema::try_from(directories.schema())?;
    let mut matching = BooleanBuffer::new_set(directories.num_rows());
    for filter in filters.iter().flat_map(split_conjunction) {
        if !is_decided_by(directories, filter)? {
            continue;
        }
        let filter = state.create_physical_expr(unnormalize_col(filter.clone()), &schema)?;
        let passed = filter.evaluate(directories)?.into_array(matching.len())?;
        let passed = arrow::compute::cast(&passed, &DataType::Boolean)?;
        let passed = as_boolean_array(&passed)?;
        matching = &matching & passed.values();
        if let Some(known) = passed.nulls() {
            matching = &matching & known.inner();
        }
    }
    Ok(BooleanArray::new(matching, None))
}

fn is_decided_by(directories: &RecordBatch, filter: &Expr) -> Result<bool> {
    let needs_more = filter.exists(|part| {
        Ok(match part {
            Expr::Column(column) => directories.column_by_name(&column.name).is_none(),
            Expr::ScalarSubquery(_)
            | Expr::InSubquery(_)
            | Expr::Exists(_)
            | Expr::SetComparison(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::Placeholder(_) => true,
            other => other.is_volatile_node(),
        })
    })?;
    Ok(!needs_more)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array};
    use datafusion::prelude::{SessionContext, col, lit, random};

    use super::*;

    #[test]
    fn applies_only_the_filters_that_directories_decide() {
        let days: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), Some(2), None]));
        let days = RecordBatch::try_from_iter([("day", days)]).unwrap();
        let filters = [
            col("t.day").gt(lit(1_i64)).and(col("url").eq(lit("x"))),
            col("day").eq(lit(7_i64)).or(col("url").eq(lit("x"))),
            random().gt(lit(2.0)),
        ];
        let matching = matching_rows(&SessionContext::new().state(), &days, &filters).unwrap();
        assert_eq!(matching, BooleanArray::from(vec![false, true, false]));
    }
}
