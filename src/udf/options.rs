//! The arguments of a call that follow its input.

use arrow::array::Array;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::arrays::as_text;
use super::lists::{DEFAULT_LIST, Snapshot};
use crate::error::Result;
use crate::url::SuffixList;
use crate::url::suffix::Rules;

/// Options are numbered from 0. One reads as `None` if the call leaves it out, or if the call is
/// only being checked and its value is not known yet.
pub(super) struct Options<'a> {
    pub values: &'a [ScalarValue],
    pub lists: &'a Snapshot,
}

impl Options<'_> {
    fn get(&self, index: usize) -> Option<&ScalarValue> {
        self.values.get(index).filter(|value| !value.is_null())
    }

    pub(super) fn text(&self, index: usize) -> Option<&str> {
        self.get(index)?.try_as_str()?
    }

    pub(super) fn integer(&self, index: usize) -> Result<Option<i64>> {
        let cast = self.get(index).map(|value| value.cast_to(&DataType::Int64));
        Ok(cast.transpose()?.map(i64::try_from).transpose()?)
    }

    pub(super) fn boolean(&self, index: usize) -> Result<Option<bool>> {
        let cast = self
            .get(index)
            .map(|value| value.cast_to(&DataType::Boolean));
        Ok(cast.transpose()?.map(bool::try_from).transpose()?)
    }

    /// The list that the first option names or holds.
    pub(super) fn suffix_list(&self) -> Result<SuffixList> {
        let suffixes = match self.values.first() {
            None => return self.lists.resolve(DEFAULT_LIST),
            Some(unknown) if unknown.is_null() => return Ok(Rules::default().into()),
            Some(ScalarValue::List(list)) => list.value(0),
            Some(ScalarValue::LargeList(list)) => list.value(0),
            Some(ScalarValue::FixedSizeList(list)) => list.value(0),
            Some(_) => return self.lists.resolve(self.text(0).unwrap_or_default()),
        };
        list_of(&suffixes)
    }
}

fn list_of(suffixes: &dyn Array) -> Result<SuffixList> {
    let mut rules = Rules::default();
    for suffix in as_text(suffixes)?.iter().flatten() {
        // The suffixes may be a table's rows, and no row's value fails a query.
        rules.add(suffix).ok();
    }
    Ok(rules.into())
}
