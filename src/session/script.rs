//! A job's text as statements, with its variables bound.

use std::collections::BTreeMap;

use datafusion::error::DataFusionError;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{self, Value};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::macros;
use super::nesting::{self, MAX_NESTING};
use super::output::Output;
use super::place::Source;
use crate::error::{Error, Result};
use crate::wording::suggestion;

/// One statement. It keeps its tokens, as [`super::spelling`] may parse them again.
pub(crate) struct Step {
    pub(super) tokens: Vec<TokenWithSpan>,
    pub(super) statement: Statement,
}

impl Step {
    pub(super) fn start(&self) -> Location {
        let first = self.tokens.first();
        first.map_or(Location::new(1, 1), |token| token.span.start)
    }
}

pub(crate) struct Script {
    pub(super) source: Source,
    /// Never empty.
    pub(crate) steps: Vec<Step>,
}

pub(super) fn parse(tokens: &[TokenWithSpan]) -> Result<Statement, DataFusionError> {
    let builder = DFParserBuilder::new(tokens.to_vec()).with_recursion_limit(MAX_NESTING);
    let statement = builder.build()?.parse_statements()?.pop_front();
    Ok(statement.ok_or_else(|| Error::failed("the statement is empty"))?)
}

pub(super) fn text_of(value: &Value) -> String {
    value
        .clone()
        .into_string()
        .unwrap_or_else(|| value.to_string())
}

pub(super) fn keyword(token: &TokenWithSpan) -> Keyword {
    match &token.token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

impl Script {
    pub(crate) fn parse(
        name: &str,
        text: &str,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let source = Source {
            name: name.to_owned(),
            text: text.trim_start_matches('\u{feff}').to_owned(),
        };
        let tokens = Tokenizer::new(&GenericDialect, &source.text).tokenize_with_location();
        let mut tokens =
            tokens.map_err(|error| source.explain(&ParserError::from(error).into(), &[]))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));

        let mut steps = Vec::new();
        for tokens in tokens.split(|token| token.token == Token::SemiColon) {
            if tokens.is_empty() {
                continue;
            }
            let mut tokens = tokens.to_vec();
            nesting::check(&tokens)
                .map_err(|(why, span)| source.at(span.start, Error::failed(why)))?;
            macros::number_parameters(&mut tokens);
            bind(&mut tokens, variables, &source)?;
            let tokens = with_paths_joined(tokens);
            let statement = parse(&tokens).map_err(|error| source.explain(&error, &tokens))?;
            steps.push(Step { tokens, statement });
        }
        let Some((_, earlier)) = steps.split_last() else {
            return Err(Error::failed(format!("{name}: there is no SQL statement")));
        };
        let script_error =
            |step: &Step, why: &str| Err(source.at(step.start(), Error::failed(why)));
        if let Some(step) = steps.iter().find(|step| changes_rows(&step.statement)) {
            return script_error(
                step,
                "rows are not changed in place; add them with COPY (SELECT …) TO 'dir' OPTIONS \
                 (mode 'append') or --output DIR --mode append, and rewrite them with --mode overwrite",
            );
        }
        if let Some(step) = earlier
            .iter()
            .find(|step| matches!(step.statement, Statement::CopyTo(_)))
        {
            return script_error(
                step,
                "a job writes once, so COPY must be its last statement",
            );
        }
        Ok(Self { source, steps })
    }

    /// What the job writes, given `--output` and the flags that go with it.
    pub(crate) fn output(
        &self,
        path: Option<&str>,
        flags: &[(String, String)],
    ) -> Result<Option<Output>> {
        match (self.steps.last().map(|step| &step.statement), path) {
            (Some(Statement::CopyTo(_)), Some(_)) => Err(Error::usage(
                "a job writes once: it ends in COPY, so leave --output out",
            )),
            (Some(Statement::CopyTo(copy)), None) => Output::from_copy(copy, flags).map(Some),
            (_, Some(path)) => Output::from_flags(path, flags).map(Some),
            (_, None) => match flags.first() {
                Some((flag, _)) => Err(Error::usage(format!(
                    "--{} needs --output, or a job that ends in COPY",
                    flag.replace('_', "-")
                ))),
                None => Ok(None),
            },
        }
    }
}

fn changes_rows(statement: &Statement) -> bool {
    use ast::Statement::{Delete, Insert, Merge, Truncate, Update};
    matches!(statement, Statement::Statement(inner)
        if matches!(**inner, Insert(_) | Update(_) | Delete(_) | Merge(_) | Truncate(_)))
}

/// A value becomes a string token, so no parser ever reads it.
fn bind(
    tokens: &mut [TokenWithSpan],
    variables: &BTreeMap<String, String>,
    source: &Source,
) -> Result<()> {
    let has_parameters =
        tokens.first().map(keyword) == Some(Keyword::PREPARE) || macros::defines_one(tokens);
    for token in tokens {
        let Token::Placeholder(placeholder) = &token.token else {
            continue;
        };
        let Some(name) = placeholder.strip_prefix('$') else {
            continue;
        };
        if has_parameters && name.parse::<usize>().is_ok() {
            continue;
        }
        let Some(value) = variables.get(name) else {
            let near = suggestion(name, variables.keys());
            let why = format!("${name} has no value; give it one with --var {name}=VALUE{near}");
            return Err(source.at(token.span.start, Error::failed(why)));
        };
        token.token = Token::SingleQuotedString(value.clone());
    }
    Ok(())
}

/// SQL takes only one literal for a path; this lets it be `'s3://logs/' || $day`.
fn with_paths_joined(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut joined: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for token in tokens {
        if let (Token::SingleQuotedString(more), [.., before, path, bars]) =
            (&token.token, &mut joined[..])
            && matches!(
                keyword(before),
                Keyword::FROM | Keyword::JOIN | Keyword::LOCATION | Keyword::TO
            )
            && let (Token::SingleQuotedString(path), Token::StringConcat) =
                (&mut path.token, &bars.token)
        {
            path.push_str(more);
            joined.pop();
        } else {
            joined.push(token);
        }
    }
    joined
}
