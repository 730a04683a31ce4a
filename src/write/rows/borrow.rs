//! Finds the values that a packed row need not copy, because they are a piece of another of its
//! values. A table of URLs often has columns that were cut from one, such as its domain or its
//! page.

use arrow::array::{Array, BinaryViewArray};
use urlake_url::internal::host_end;

use super::{near, near_start};
use crate::memory::{HEAD_BYTES, Prefix, Views};

/// This many rows of a batch decide whether a column is looked for in the hosts of another.
const SAMPLED_ROWS: usize = 8;
/// Looking for values that are shorter than this, as most TLDs are, costs more than it saves.
const SHORTEST_SOUGHT: usize = 8;

/// The slot in whose values those of another may lie, and how they are found there.
#[derive(Clone, Copy)]
pub(super) enum Lender {
    /// The two columns share a buffer, as when a function has cut one from the other.
    Memory(usize),
    /// The lender holds URLs, whose hosts end with the values.
    Host(usize),
}

/// Returns each slot with its lender, in an order that puts lenders first. A slot lends long values
/// to one other at most, so they cannot more than double a row when it is unpacked.
pub(super) fn lenders(
    columns: &[&BinaryViewArray],
    views: &[Views],
    are_short: &[bool],
) -> Vec<(usize, Option<Lender>)> {
    let (short, long): (Vec<_>, Vec<_>) = (0..columns.len()).partition(|&slot| are_short[slot]);
    let first_buffer = |slot: usize| Some(columns[slot].data_buffers().first()?.as_ptr());
    let (mut slots, mut unlent) = (Vec::with_capacity(columns.len()), Vec::new());
    for &slot in &long {
        let is_shared = |&other: &usize| first_buffer(other) == first_buffer(slot);
        let found = unlent.iter().position(is_shared);
        slots.push((slot, found.map(|at| Lender::Memory(unlent.remove(at)))));
        unlent.extend(found.is_none().then_some(slot));
    }
    for slot in short {
        let sampled = columns[slot].len().min(SAMPLED_ROWS);
        let is_in_hosts = |&&other: &&usize| {
            let found = (0..sampled).filter_map(|row| {
                let value = views[slot].get(row)?;
                offset_in_host(value, views[other].get(row)?).map(|_| value.length)
            });
            found.sum::<usize>() >= sampled * SHORTEST_SOUGHT
        };
        slots.push((
            slot,
            long.iter().find(is_in_hosts).copied().map(Lender::Host),
        ));
    }
    slots
}

#[inline(always)]
fn offset_in_host(value: Prefix, url: Prefix) -> Option<usize> {
    let offset = host_end(url.bytes()).checked_sub(value.length)?;
    let piece = Prefix {
        onward: &url.onward[offset..],
        length: value.length,
    };
    (value.length <= HEAD_BYTES && piece.comparable() == value.comparable()).then_some(offset)
}

impl Lender {
    /// Returns the word for the slot of `value`, if that lies within the memory of `whole`. `place`
    /// is the word of the lender's slot.
    #[inline(always)]
    pub(super) fn in_memory(value: Prefix, whole: Prefix, place: u32) -> Option<u32> {
        let offset = (value.onward.as_ptr().addr()).wrapping_sub(whole.onward.as_ptr().addr());
        let is_piece = offset <= whole.length && value.length <= whole.length - offset;
        near(
            near_start(place).filter(|_| is_piece)? + offset,
            value.length,
        )
    }

    /// Returns the word for the slot of `value`, if the host of `url` ends with that. `place` is
    /// the word of the lender's slot.
    #[inline(always)]
    pub(super) fn in_host(value: Prefix, url: Prefix, place: u32) -> Option<u32> {
        near(
            near_start(place)? + offset_in_host(value, url)?,
            value.length,
        )
    }
}
