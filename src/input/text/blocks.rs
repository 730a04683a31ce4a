//! Cuts a text file into blocks of whole rows, so that they can be parsed in parallel. It also
//! skips leading lines, reads the header and counts lines for error messages.

use super::block::TextBlock;
use super::bytes::{ByteStream, DecodedText};
use super::delimited::CsvLayout;
use super::json_stream::{JsonStream, is_stream};
use super::sniff::{Sniffed, sniff};
use super::tokens::{CsvDialect, TextWindow, count_line_ends};
use crate::error::{Error, Result};
use crate::input::format::InputFormat;
use crate::input::limits::MAX_ROW_BYTES;
use crate::input::options::TextOptions;
use crate::scan::ListedFile;

/// The bytes in which a header is first looked for. The size is fixed, so that planning and every
/// scan find the same header.
const SNIFF_BYTES: usize = 32 << 10;

/// The longest row and its line end.
const MOST_BYTES: usize = MAX_ROW_BYTES + 2;

pub(super) struct Blocks {
    file: ListedFile,
    text: DecodedText,
    pending: Vec<u8>,
    has_more: bool,
    /// False if only a range of the file is read, and another follows it.
    pub(super) reaches_end: bool,
    offset: u64,
    line: u64,
    dialect: CsvDialect,
    json: Option<JsonStream>,
}

/// What a file has before its first row.
pub(super) enum Beginning {
    /// The file is delimited text with nothing in it.
    Empty,
    Delimited(Box<CsvLayout>),
    /// The file is JSON or a log, whose rows need no layout.
    Headerless,
}

fn window(pending: &[u8], length: usize) -> TextWindow<'_> {
    TextWindow {
        bytes: &pending[..length.min(pending.len())],
        is_whole: pending.len() <= length,
    }
}

impl Blocks {
    pub(super) fn open(
        file: &ListedFile,
        stored: ByteStream,
        options: &TextOptions,
    ) -> Result<Self> {
        let mut blocks = Self {
            file: file.clone(),
            text: DecodedText::new(file, stored, options.encoding.as_deref())?,
            pending: Vec::new(),
            has_more: true,
            reaches_end: true,
            offset: 0,
            line: 1,
            dialect: CsvDialect::LINES,
            json: None,
        };
        blocks.skip_lines(options.skip_rows.unwrap_or(0))?;
        Ok(blocks)
    }

    /// Reads up to the first row.
    pub(super) fn begin(
        &mut self,
        format: InputFormat,
        options: &TextOptions,
    ) -> Result<Beginning> {
        Ok(match format {
            InputFormat::Delimited => match self.read_header(options)? {
                Some(layout) => Beginning::Delimited(Box::new(layout)),
                None => Beginning::Empty,
            },
            InputFormat::Json => self.begin_json().map(|()| Beginning::Headerless)?,
            _ => Beginning::Headerless,
        })
    }

    /// If the rows that follow can be read from any one on, returns their dialect, and an offset
    /// in the stored file that lies past all that has been read.
    pub(super) fn seekable_rest(&self) -> Option<(CsvDialect, u64)> {
        let read = self.offset + self.pending.len() as u64 + '\u{feff}'.len_utf8() as u64;
        (self.text.is_seekable() && self.json.is_none()).then_some((self.dialect, read))
    }

    /// Skips to the rows of `stored`, a later range of the file. Lines are counted from there.
    pub(super) fn skip_to(&mut self, stored: ByteStream) {
        self.text.continue_with(stored);
        self.pending.clear();
        (self.has_more, self.line) = (true, 1);
    }

    /// Reads up to the first row of delimited text. A file with nothing in it has no layout.
    pub(super) fn read_header(&mut self, options: &TextOptions) -> Result<Option<CsvLayout>> {
        let mut length = SNIFF_BYTES;
        loop {
            let (file, line) = (self.file.clone(), self.line);
            let is_final = length >= MOST_BYTES;
            let sniffed = sniff(&file, self.window(length)?, is_final, options);
            match sniffed.map_err(|refusal| {
                let line = line + count_line_ends(&self.pending[..refusal.offset]);
                Error::failed(format!("{file}, line {line}: {}", refusal.why))
            })? {
                Sniffed::Empty => return Ok(None),
                Sniffed::Table { layout, first_row } => {
                    self.take(first_row);
                    self.dialect = layout.dialect;
                    return Ok(Some(*layout));
                }
                Sniffed::TooLittle if is_final => return Err(self.too_long()),
                Sniffed::TooLittle => length = MOST_BYTES.min(length * 4),
            }
        }
    }

    /// Finds out whether the rows of a JSON file are its lines.
    pub(super) fn begin_json(&mut self) -> Result<()> {
        let mut length = SNIFF_BYTES;
        loop {
            match is_stream(self.window(length)?) {
                None if length < MOST_BYTES => length = MOST_BYTES.min(length * 4),
                found => {
                    self.json = found.unwrap_or(true).then(JsonStream::default);
                    return Ok(());
                }
            }
        }
    }

    /// The next rows: `length` bytes of them at most, unless one row is longer.
    pub(super) fn next(&mut self, mut length: usize) -> Result<Option<TextBlock>> {
        loop {
            self.window(length)?;
            let window = window(&self.pending, length);
            let (end, rows) = match self.json.as_mut().map(|json| json.cut(window)) {
                Some(Ok(cut)) => (cut.end, Some(cut.rows)),
                Some(Err((at, why))) => {
                    let line = self.line + count_line_ends(&self.pending[..at]);
                    return Err(Error::failed(format!("{}, line {line}: {why}", self.file)));
                }
                None if window.is_whole => (window.bytes.len(), None),
                None => (self.dialect.last_row_end(window.bytes), None),
            };
            if end > 0 || window.is_whole {
                return Ok((end > 0).then(|| TextBlock {
                    rows,
                    ..self.take(end)
                }));
            } else if length >= MOST_BYTES {
                return Err(self.too_long());
            }
            length = MOST_BYTES.min(length * 2);
        }
    }

    fn skip_lines(&mut self, lines: u64) -> Result<()> {
        while self.line <= lines {
            let Some(mut block) = self.next(SNIFF_BYTES)? else {
                break;
            };
            let (mut line, mut at) = (block.first_line, 0);
            while line <= lines && at < block.bytes.len() {
                at = block
                    .window()
                    .line(at)
                    .map_or(block.bytes.len(), |it| it.next);
                line += 1;
            }
            block.bytes.drain(..at);
            self.offset = block.offset + at as u64;
            self.pending.splice(..0, block.bytes);
            self.line = line;
        }
        Ok(())
    }

    pub(super) fn window(&mut self, length: usize) -> Result<TextWindow<'_>> {
        if self.has_more {
            self.has_more = self.text.fill(&mut self.pending, length + 1)?;
        }
        Ok(window(&self.pending, length))
    }

    fn take(&mut self, length: usize) -> TextBlock {
        let rest = self.pending.split_off(length);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let (first_line, line_ends) = (self.line, count_line_ends(&bytes));
        self.line += line_ends;
        self.offset += length as u64;
        TextBlock {
            bytes,
            rows: None,
            offset: self.offset - length as u64,
            first_line,
            line_ends,
            is_last: self.reaches_end && !self.has_more && self.pending.trim_ascii().is_empty(),
            is_transcoded: self.text.is_transcoded,
        }
    }

    fn too_long(&self) -> Error {
        let spans_lines = count_line_ends(&self.pending[..MAX_ROW_BYTES]) > 0;
        let cause = match spans_lines {
            _ if self.json.is_some() => {
                ", as when a bracket is never closed, or one object holds all the rows; for that, \
                 take their array out with jq -c '.KEY[]'"
            }
            true => {
                ", as when a quote is never closed; close it, or set --table-option NAME.quote=none"
            }
            false => "",
        };
        Error::failed(format!(
            "{}, line {}: the row is longer than the limit of {} MiB{cause}",
            self.file,
            self.line,
            MAX_ROW_BYTES >> 20
        ))
    }
}
