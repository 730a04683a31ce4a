//! What each function's file declares.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};

use super::options::Options;
use crate::error::{Error, Result};

/// A scalar function: one input, and then options.
pub(super) struct Function {
    pub doc: Doc,
    /// The input comes first.
    pub parameters: &'static [Parameter],
    pub required: usize,
    pub returns: Returns,
    /// Checks the options and does all the work that depends on them alone.
    pub prepare: fn(&Options) -> Result<Kernel>,
}

/// Computes a function over an array of inputs.
pub(super) type Kernel = Arc<dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync>;

/// A function's entry in the reference.
pub(super) struct Doc {
    /// As in `domain(x [, list])`.
    pub syntax: &'static str,
    /// Markdown, whose first line can stand alone.
    pub description: &'static str,
    /// An expression or a query, and its result as a SQL literal.
    pub examples: &'static [(&'static str, &'static str)],
}

impl Doc {
    pub(super) fn name(&self) -> &'static str {
        self.syntax.split('(').next().unwrap_or(self.syntax)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parameter {
    Text,
    TextOrInteger,
    TextOrBytes,
    Integer,
    Boolean,
    SuffixList,
}

impl Parameter {
    fn accepts(self, data_type: &DataType) -> bool {
        use DataType::*;
        match data_type {
            Null => true,
            Dictionary(_, values) => self.accepts(values),
            RunEndEncoded(_, values) => self.accepts(values.data_type()),
            Utf8 | LargeUtf8 | Utf8View => !matches!(self, Self::Integer | Self::Boolean),
            Binary | LargeBinary | BinaryView => self == Self::TextOrBytes,
            Boolean => self == Self::Boolean,
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
                self == Self::SuffixList && Self::Text.accepts(item.data_type())
            }
            other => other.is_integer() && matches!(self, Self::Integer | Self::TextOrInteger),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::TextOrInteger => "text or an integer",
            Self::TextOrBytes => "text or bytes",
            Self::Integer => "an integer",
            Self::Boolean => "true or false",
            Self::SuffixList => "the name of a suffix list or an array of suffixes",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Returns {
    Text,
    Integer,
    TextArray,
}

impl Returns {
    pub(super) fn data_type(self) -> DataType {
        match self {
            Self::Text => DataType::Utf8View,
            Self::Integer => DataType::Int64,
            Self::TextArray => {
                DataType::List(Field::new_list_field(DataType::Utf8View, true).into())
            }
        }
    }
}

impl Function {
    pub(super) fn check_types(&self, arguments: &[DataType]) -> Result<()> {
        let syntax = self.doc.syntax;
        if !(self.required..=self.parameters.len()).contains(&arguments.len()) {
            let given = arguments.len();
            return Err(Error::failed(format!(
                "wrong number of arguments for {syntax}: {given}"
            )));
        }
        for ((parameter, given), number) in self.parameters.iter().zip(arguments).zip(1..) {
            if !parameter.accepts(given) {
                let wanted = parameter.description();
                return Err(Error::failed(format!(
                    "argument {number} of {syntax} must be {wanted}, not {given}"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn takes_list(&self) -> bool {
        self.parameters.contains(&Parameter::SuffixList)
    }
}
