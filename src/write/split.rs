//! Cuts a set of unsorted rows that is too large to sort at once into smaller pieces, by sort key.
//!
//! The cuts are made at pivots that are sampled from the rows. Each piece can then be sorted and
//! encoded on its own thread, even when one directory or one key is most of the table.

use std::sync::Arc;

use rayon::prelude::*;

use super::rows::{RowFormat, SortKey, rows_in};
use super::scatter::{MemoryBudget, Scatter, StoredBlock, UnsortedRows};
use super::workers::Workers;
use crate::error::Result;

const SAMPLED_BLOCKS: usize = 64;
const SAMPLES_A_BLOCK: usize = 32;
const BLOCKS_AHEAD: usize = 16;

pub(super) struct Splitter<'a> {
    pub(super) format: &'a RowFormat,
    pub(super) budget: &'a Arc<MemoryBudget>,
    pub(super) workers: &'a Workers,
    pub(super) most_ranges: usize,
    pub(super) piece_bytes: usize,
}

impl Splitter<'_> {
    /// Returns pieces of at most about `piece_bytes`. Once each is sorted, all their rows are in
    /// order.
    pub(super) fn pieces(&self, unsorted: UnsortedRows) -> Result<Vec<UnsortedRows>> {
        let mut pieces = Vec::new();
        self.cut(unsorted, &mut pieces)?;
        Ok(pieces)
    }

    /// Cuts rows that all have the same sort key, and so may be cut between any two blocks.
    fn chop(&self, unsorted: UnsortedRows, pieces: &mut Vec<UnsortedRows>) {
        let row_bytes = unsorted.bytes / unsorted.rows.max(1);
        for block in unsorted.blocks {
            let part = UnsortedRows {
                bytes: block.len(),
                rows: block.len() / row_bytes,
                blocks: vec![block],
                only: unsorted.only.clone(),
            };
            self.append(part, pieces);
        }
    }

    fn append(&self, unsorted: UnsortedRows, pieces: &mut Vec<UnsortedRows>) {
        match pieces.last_mut() {
            Some(last)
                if last.only == unsorted.only
                    && last.bytes + unsorted.bytes <= self.piece_bytes =>
            {
                last.absorb(unsorted)
            }
            _ => pieces.push(unsorted),
        }
    }

    /// Cuts the rows at sampled pivots, recursively. Rows equal to a pivot get a range of their
    /// own, so the other ranges always shrink, and a key that is most of the table needs no
    /// sorting.
    fn cut(&self, unsorted: UnsortedRows, pieces: &mut Vec<UnsortedRows>) -> Result<()> {
        if unsorted.bytes <= self.piece_bytes {
            self.append(unsorted, pieces);
            return Ok(());
        }
        let mut samples = self.sample(&unsorted)?;
        samples.sort_unstable_by(|a, b| self.format.sort_key(a).cmp(&self.format.sort_key(b)));
        let keys: Vec<_> = samples
            .iter()
            .map(|row| self.format.sort_key(row))
            .collect();
        let wanted = (4 * unsorted.bytes / self.piece_bytes).min((self.most_ranges - 1) / 2);
        let pivot = |nth| keys[nth * keys.len() / (wanted + 1)];
        let mut pivots: Vec<_> = (1..=wanted).map(pivot).collect();
        pivots.dedup();
        // If one key has most of the rows, those stay where they are, in memory or on disk.
        let middle = keys.len() / 2;
        let alike = keys.iter().filter(|&&key| key == keys[middle]).count();
        let staying = pivots.binary_search(&keys[middle]).ok();
        let staying = staying
            .filter(|_| alike > middle)
            .map(|pivot| 2 * pivot + 1);

        for (range, mut unsorted) in self
            .deal(unsorted, &pivots, staying)?
            .into_iter()
            .enumerate()
        {
            unsorted.only = (staying == Some(range)).then(|| samples[middle][..].into());
            if range % 2 == 1 {
                self.chop(unsorted, pieces);
            } else {
                self.cut(unsorted, pieces)?;
            }
        }
        Ok(())
    }

    fn sample(&self, unsorted: &UnsortedRows) -> Result<Vec<Vec<u8>>> {
        // Blocks are sampled in proportion to their bytes, since spilled blocks are far larger than
        // those in memory.
        let stride = unsorted.bytes.div_ceil(SAMPLED_BLOCKS);
        let mut passed = 0;
        let mut chosen = Vec::new();
        for block in &unsorted.blocks {
            let weight = (passed + block.len()).div_ceil(stride) - passed.div_ceil(stride);
            passed += block.len();
            if weight > 0 {
                block.read_ahead();
                chosen.push((block, weight));
            }
        }
        let sample_block = |(block, weight): (&StoredBlock, usize)| {
            let bytes = block.load(self.budget)?;
            let rows: Vec<_> = rows_in(&bytes).collect();
            let step = rows.len().div_ceil(weight * SAMPLES_A_BLOCK);
            let rows = rows.iter().step_by(step);
            Ok(rows.map(|row| row.bytes().to_vec()).collect())
        };
        let sampled = || chosen.into_par_iter().map(sample_block).collect();
        let samples: Result<Vec<Vec<_>>> = self.workers.pool.install(sampled);
        Ok(samples?.into_iter().flatten().collect())
    }

    /// Distributes the rows into ranges: odd ones for keys equal to a pivot, and even ones for keys
    /// between pivots. The range `staying` keeps the original blocks, so its rows are not copied.
    fn deal(
        &self,
        unsorted: UnsortedRows,
        pivots: &[SortKey],
        staying: Option<usize>,
    ) -> Result<Vec<UnsortedRows>> {
        let share = unsorted.bytes.div_ceil(self.workers.threads());
        let mut shares: Vec<Vec<StoredBlock>> = Vec::new();
        let mut passed = 0;
        for block in unsorted.blocks {
            shares.resize_with(passed / share + 1, Vec::new);
            let length = block.len();
            shares[passed / share].push(block);
            passed += length;
        }
        let deal_share = |blocks: Vec<StoredBlock>| {
            let mut scatter = Scatter::new(2 * pivots.len() + 1, self.budget);
            let mut kept = UnsortedRows::default();
            let mut blocks = blocks.into_iter();
            let first = blocks.as_slice().iter().take(BLOCKS_AHEAD);
            first.for_each(StoredBlock::read_ahead);
            while let Some(block) = blocks.next() {
                if let Some(later) = blocks.as_slice().get(BLOCKS_AHEAD - 1) {
                    later.read_ahead();
                }
                self.workers.check_wanted()?;
                for row in rows_in(&block.load(self.budget)?) {
                    let key = self.format.sort_key(row.onward);
                    if staying.is_some_and(|range| key == pivots[range / 2]) {
                        kept.rows += 1;
                        continue;
                    }
                    let range = match pivots.binary_search(&key) {
                        Ok(equal) => 2 * equal + 1,
                        Err(above) => 2 * above,
                    };
                    scatter.push(range, row);
                }
                if staying.is_some() {
                    kept.bytes += block.len();
                    kept.blocks.push(block);
                } else {
                    drop(block);
                }
                scatter.keep_to_budget()?;
            }
            let mut ranges = scatter.finish();
            if let Some(range) = staying {
                ranges[range] = kept;
            }
            Ok(ranges)
        };
        let dealt = || {
            shares
                .into_par_iter()
                .map(deal_share)
                .collect::<Result<_>>()
        };
        Ok(UnsortedRows::join_by_range(
            self.workers.pool.install(dealt)?,
        ))
    }
}
