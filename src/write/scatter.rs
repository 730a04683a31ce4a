//! Distributes packed rows among a fixed number of ranges, each of which is later sorted by itself.
//!
//! A range keeps its rows in blocks. When the writer's memory budget is exceeded, full blocks are
//! spilled to disk.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryReservation;

use super::spill::{SpillExtent, SpillFile, SpillQuota};
use super::workers::WriteContext;
use crate::error::{Error, Result};
use crate::memory::{LINE_BYTES, Prefix, prefetch_row};

/// This is not a power of two, since the allocator would then lose a whole block in each of its
/// pages to the page's header.
pub(super) const BLOCK_BYTES: usize = 24 << 10;
/// Rows are copied with one fixed-size copy of this many bytes if they fit.
const ROW_PIECE: usize = 160;

/// Up to this many blocks are spilled together, and are later read back with one call.
const BLOCKS_IN_EXTENT: usize = 32;

/// The memory budget that all of a writer's blocks share, with what is needed to spill beyond it.
pub(super) struct MemoryBudget {
    pub(super) reservation: MemoryReservation,
    pub(super) most: usize,
    pub(super) spill_quota: SpillQuota,
    pub(super) write_context: Arc<WriteContext>,
}

impl MemoryBudget {
    fn is_exceeded(&self) -> bool {
        // The pool's share for the writer shrinks when the query's operators take theirs.
        self.reservation.size() > self.most || self.reservation.try_grow(0).is_err()
    }

    fn disk_fault(&self, error: io::Error) -> Error {
        Error::failed(format!(
            "cannot spill to {}: {error}; choose another place with --temp-dir",
            self.write_context.temp_dir.display()
        ))
        .caused_by(error)
    }
}

/// A buffer of whole packed rows, whose capacity is charged to the memory budget until it is
/// dropped.
pub(super) struct RowBlock {
    bytes: Vec<u8>,
    budget: Arc<MemoryBudget>,
}

impl RowBlock {
    fn new(capacity: usize, budget: &Arc<MemoryBudget>) -> Self {
        let (bytes, budget) = (Vec::with_capacity(capacity), Arc::clone(budget));
        budget.reservation.grow(bytes.capacity());
        Self { bytes, budget }
    }
}

impl Drop for RowBlock {
    fn drop(&mut self) {
        self.budget.reservation.shrink(self.bytes.capacity());
    }
}

pub(super) enum StoredBlock {
    Held(RowBlock),
    Spilled(SpillExtent),
}

impl StoredBlock {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Held(block) => block.bytes.len(),
            Self::Spilled(extent) => extent.length,
        }
    }

    pub(super) fn read_ahead(&self) {
        if let Self::Spilled(extent) = self {
            extent.read_ahead();
        }
    }

    pub(super) fn load(&self, budget: &MemoryBudget) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Held(block) => Ok(Cow::Borrowed(&block.bytes)),
            Self::Spilled(extent) => extent
                .read()
                .map(Cow::Owned)
                .map_err(|error| budget.disk_fault(error)),
        }
    }
}

/// Packed rows that are not sorted yet. They include every row of their directories, or of their
/// span of sort keys, so they can be sorted without regard to other rows.
#[derive(Default)]
pub(super) struct UnsortedRows {
    pub(super) blocks: Vec<StoredBlock>,
    pub(super) rows: usize,
    pub(super) bytes: usize,
    /// If this is set, it is a packed row, and only the rows with its sort key count. The other
    /// rows in the blocks have been copied elsewhere.
    pub(super) only: Option<Arc<[u8]>>,
}

impl UnsortedRows {
    pub(super) fn read_ahead(&self) {
        self.blocks.iter().for_each(StoredBlock::read_ahead);
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
        self.rows += other.rows;
        self.bytes += other.bytes;
    }

    /// Combines the rows that several threads have scattered, giving one entry for each range.
    pub(super) fn join_by_range(threads: Vec<Vec<Self>>) -> Vec<Self> {
        let joined = threads.into_iter().reduce(|mut all, more| {
            all.iter_mut()
                .zip(more)
                .for_each(|(unsorted, more)| unsorted.absorb(more));
            all
        });
        joined.unwrap_or_default()
    }
}

struct Range {
    open: RowBlock,
    rows: usize,
    full: Vec<RowBlock>,
    spilled: Vec<StoredBlock>,
}

/// The ranges that one thread is filling, and its spill file.
pub(super) struct Scatter {
    ranges: Vec<Range>,
    budget: Arc<MemoryBudget>,
    full_blocks: usize,
    next_to_spill: usize,
    file: Option<SpillFile>,
}

impl Scatter {
    pub(super) fn new(ranges: usize, budget: &Arc<MemoryBudget>) -> Self {
        let empty = |_| Range {
            open: RowBlock::new(0, budget),
            rows: 0,
            full: Vec::new(),
            spilled: Vec::new(),
        };
        Self {
            ranges: (0..ranges).map(empty).collect(),
            budget: Arc::clone(budget),
            full_blocks: 0,
            next_to_spill: 0,
            file: None,
        }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, range: usize, row: Prefix) {
        let range = &mut self.ranges[range];
        if range.open.bytes.capacity() - range.open.bytes.len() < row.length.max(ROW_PIECE) {
            let fresh = RowBlock::new(BLOCK_BYTES.max(row.length), &self.budget);
            let full = std::mem::replace(&mut range.open, fresh);
            if !full.bytes.is_empty() {
                range.full.push(full);
                self.full_blocks += 1;
            }
        }
        row.append_to::<ROW_PIECE>(&mut range.open.bytes);
        range.rows += 1;
        // Prefetch the memory where this range's next row will go.
        prefetch_row(&range.open.bytes, range.open.bytes.len() + LINE_BYTES);
    }

    /// Spills until the memory budget is met. The ranges take turns, so that each has many blocks
    /// to write at once.
    pub(super) fn keep_to_budget(&mut self) -> Result<()> {
        while self.full_blocks > 0 && self.budget.is_exceeded() {
            self.next_to_spill = (self.next_to_spill + 1) % self.ranges.len();
            let spilled = self.spill(self.next_to_spill);
            spilled.map_err(|error| self.budget.disk_fault(error))?;
        }
        Ok(())
    }

    fn spill(&mut self, range: usize) -> io::Result<()> {
        let range = &mut self.ranges[range];
        let blocks = std::mem::take(&mut range.full);
        self.full_blocks -= blocks.len();
        let write_context = &self.budget.write_context;
        let mut rest = &blocks[..];
        while !rest.is_empty() {
            let ordinary = |block: &&RowBlock| block.bytes.len() <= BLOCK_BYTES;
            let count = rest
                .iter()
                .take(BLOCKS_IN_EXTENT)
                .take_while(ordinary)
                .count();
            let (run, later) = rest.split_at(count.max(1));
            rest = later;
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(SpillFile::new(&write_context.temp_dir)?),
            };
            let parts: Vec<_> = run.iter().map(|block| &block.bytes[..]).collect();
            let compress = !self
                .budget
                .spill_quota
                .covers(write_context.monitor.spilled());
            let extent = file.append(&parts, compress)?;
            write_context.monitor.add_spilled(extent.stored as u64);
            range.spilled.push(StoredBlock::Spilled(extent));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Vec<UnsortedRows> {
        let unsorted = |range: Range| {
            let held = range.full.into_iter().chain([range.open]);
            let mut blocks = range.spilled;
            blocks.extend(
                held.filter(|block| !block.bytes.is_empty())
                    .map(StoredBlock::Held),
            );
            UnsortedRows {
                bytes: blocks.iter().map(StoredBlock::len).sum(),
                rows: range.rows,
                blocks,
                only: None,
            }
        };
        self.ranges.into_iter().map(unsorted).collect()
    }
}
