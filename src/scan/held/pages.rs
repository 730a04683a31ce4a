//! Gives the `parquet` crate the pages of one row group in memory, already decompressed.
//!
//! The crate makes two zstd contexts for each column chunk. For a bucket's small chunks that takes
//! longer than decompressing them, so here one context serves all of a thread's pages.

use std::cell::RefCell;
use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use zstd::bulk::Decompressor;
use zstd::zstd_safe::get_frame_content_size;

use crate::scan::checksums::Checksums;

thread_local! {
    static ZSTD: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(super) struct HeldRowGroup<'a> {
    pub(super) file: &'a Arc<Bytes>,
    pub(super) footer: &'a ParquetMetaData,
    pub(super) checksums: &'a Checksums,
    pub(super) group: &'a RowGroupMetaData,
}

impl RowGroups for HeldRowGroup<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.group.column(leaf);
        let (start, length) = chunk.byte_range();
        let content = self.file.get(start as usize..(start + length) as usize);
        if !content.is_some_and(|bytes| self.checksums.accept(&(start..start + length), bytes)) {
            return Err(ParquetError::General("a column is damaged".to_owned()));
        }
        let open = |chunk: &_| {
            SerializedPageReader::new(Arc::clone(self.file), chunk, self.num_rows(), None)
        };
        let pages: Box<dyn PageReader> = match chunk.compression() {
            Compression::ZSTD(_) => {
                let as_stored = chunk.clone().into_builder();
                let as_stored = as_stored
                    .set_compression(Compression::UNCOMPRESSED)
                    .build()?;
                Box::new(ZstdPages {
                    compressed: open(&as_stored)?,
                    most_bytes: chunk.uncompressed_size() as u64,
                })
            }
            _ => Box::new(open(chunk)?),
        };
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.footer
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

struct ZstdPages {
    compressed: SerializedPageReader<Bytes>,
    /// The uncompressed size of the whole chunk. It caps what a damaged frame can make us allocate.
    most_bytes: u64,
}

impl PageReader for ZstdPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let foreign = || ParquetError::General("not a page that urlake writes".to_owned());
        let mut page = self.compressed.get_next_page()?;
        match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => {
                let size = get_frame_content_size(buf).ok().flatten();
                let size = size
                    .filter(|&size| size <= self.most_bytes)
                    .ok_or_else(foreign)?;
                *buf = ZSTD
                    .with_borrow_mut(|zstd| zstd.decompress(buf, size as usize))?
                    .into();
            }
            Some(Page::DataPageV2 { .. }) => return Err(foreign()),
            None => {}
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.compressed.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.compressed.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.compressed.at_record_boundary()
    }
}

impl Iterator for ZstdPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
