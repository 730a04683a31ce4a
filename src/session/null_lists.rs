//! Takes NULL out of `IN` lists. DataFusion merges lists on one column as if they were sets, and so
//! gives rows for `x IN (1, 2) AND x NOT IN (1, NULL)`, which has none.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::Transformed;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Expr, lit};
use datafusion::scalar::ScalarValue;

#[derive(Debug)]
pub(super) struct NullLists;

fn is_null(item: &Expr) -> bool {
    match item {
        Expr::Cast(cast) => is_null(&cast.expr),
        _ => item.as_literal().is_some_and(ScalarValue::is_null),
    }
}

impl FunctionRewrite for NullLists {
    fn name(&self) -> &str {
        "null_lists"
    }

    fn rewrite(&self, expr: Expr, _: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        match expr {
            Expr::InList(mut test) if test.list.iter().any(is_null) => {
                test.list.retain(|item| !is_null(item));
                let unknown = lit(ScalarValue::Boolean(None));
                Ok(Transformed::yes(
                    match (test.list.is_empty(), test.negated) {
                        (true, _) => unknown,
                        (false, true) => Expr::InList(test).and(unknown),
                        (false, false) => Expr::InList(test).or(unknown),
                    },
                ))
            }
            other => Ok(Transformed::no(other)),
        }
    }
}
