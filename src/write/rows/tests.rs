//! Tests that pack, sort and unpack rows, and compare them with the arrays that they came from.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, Int64Array, RecordBatch, StringViewArray};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, Schema};
use proptest::prelude::*;

use super::*;

/// Returns each value without its first `skipped` bytes. Values that are too long to be inlined
/// share the memory of `whole`.
fn rests(whole: &StringViewArray, skipped: u32) -> StringViewArray {
    let views = whole.iter().zip(whole.views()).map(|(text, &view)| {
        let rest = text.unwrap_or_default().get(skipped as usize..);
        let view = arrow::array::ByteView::from(view);
        let offset = view.offset.wrapping_add(skipped);
        arrow::array::make_view(
            rest.unwrap_or_default().as_bytes(),
            view.buffer_index,
            offset,
        )
    });
    let (buffers, nulls) = (whole.data_buffers().to_vec(), whole.nulls().cloned());
    StringViewArray::new(views.collect(), buffers, nulls)
}

/// Packs `columns`, checks that they come back whole and in the order of the column `key`, and
/// returns the number of packed bytes.
fn round_trip(columns: Vec<ArrayRef>, key: usize) -> usize {
    let named = (columns.iter().enumerate()).map(|(at, it)| (at.to_string(), Arc::clone(it)));
    let batch = RecordBatch::try_from_iter(named).unwrap();
    let stored = batch.schema_ref().fields().iter().map(|field| {
        let data_type = match field.data_type() {
            DataType::Utf8View => DataType::Utf8,
            other => other.clone(),
        };
        Field::new(field.name(), data_type, true)
    });
    let stored = Arc::new(Schema::new(Vec::from_iter(stored)));
    let format = RowFormat::new(Arc::clone(&stored), vec![key]).unwrap();
    let (rows, mut packed) = (batch.num_rows(), Vec::new());
    let push = |row: Prefix| packed.extend_from_slice(row.bytes());
    format.pack(&batch, &vec![7; rows], push).unwrap();

    let keys = SortField::new_with_options(
        columns[key].data_type().clone(),
        SortOptions::default().nulls_last(),
    );
    let keys = RowConverter::new(vec![keys]).unwrap();
    let keys = keys.convert_columns(&columns[key..=key]).unwrap();
    let mut order = Vec::from_iter(0..rows as i32);
    order.sort_by_key(|&row| keys.row(row as usize));
    let order = Int32Array::from(order);

    let sorted = format.sorted([&packed[..]].into_iter(), rows);
    let unpacked = format.columns(&sorted).unwrap().into_iter();
    for ((found, field), column) in unpacked.zip(stored.fields()).zip(&columns) {
        let expected = cast(&take(column, &order, None).unwrap(), field.data_type()).unwrap();
        assert_eq!(found.into_arrays(field.data_type()).unwrap(), [expected]);
    }
    packed.len()
}

fn texts(values: impl IntoIterator<Item = Option<String>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter(values))
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn pieces_of_another_column_come_back_in_order(
        urls in prop::collection::vec(prop::option::of("(|a{31}|a{60}|a{126})[ab]{0,4}"), 1..200),
        skipped in 0..20u32,
        shift in 0..2usize,
    ) {
        let urls = StringViewArray::from(urls);
        let length = urls.len() - shift;
        let pages = rests(&urls, skipped).slice(shift, length);
        let numbers = Arc::new(Int32Array::from_iter_values(0..length as i32));
        round_trip(vec![Arc::new(urls.slice(0, length)), Arc::new(pages), numbers], 1);
    }

    #[test]
    fn sites_come_back_whether_or_not_they_end_a_host(
        rows in prop::collection::vec(
            (
                prop::option::weighted(0.9, "(https://|http://|)(www\\.|)"),
                "[ab]{8}(|[ab]{24,28})\\.com",
                "(/|\\?|:80/|)(|a{60}|a{90})",
                prop::option::weighted(0.9, prop::option::weighted(0.2, "[ab]{0,9}(|\\.com)")),
            ),
            1..200,
        ),
    ) {
        let urls = rows.iter().map(|(start, site, path, _)| {
            start.as_ref().map(|start| format!("{start}{site}{path}"))
        });
        let sites = rows.iter().map(|(_, site, _, other)| {
            other.clone().map(|other| other.unwrap_or_else(|| site.clone()))
        });
        round_trip(vec![texts(sites), texts(urls)], 0);
    }

    #[test]
    fn integers_of_every_width_come_back(
        rows in prop::collection::vec(prop::option::of((any::<i64>(), 0..64u32)), 1..200),
    ) {
        let wide = rows.iter().map(|row| row.map(|(bits, shift)| bits >> shift));
        let wide = Vec::from_iter(wide.chain([Some(i64::MIN), Some(i64::MAX), Some(0)]));
        let narrow = Int32Array::from_iter(wide.iter().map(|it| it.map(|it| it as i32)));
        round_trip(vec![Arc::new(Int64Array::from(wide)), Arc::new(narrow)], 0);
    }
}

#[test]
fn a_piece_is_kept_once_unless_it_is_too_long_to_name() {
    for (length, copies) in [(30_000, 1), (40_000, 2)] {
        let urls = StringViewArray::from(vec!["ab".repeat(length / 2)]);
        let pages = Arc::new(rests(&urls, 1));
        assert_eq!(round_trip(vec![Arc::new(urls), pages], 1) / length, copies);
    }
}

#[test]
fn a_site_is_kept_once() {
    let url = "https://www.example.co.uk/a/rather/long/path";
    let columns = ["example.co.uk", url].map(|text| texts([Some(text.to_owned())]));
    assert_eq!(round_trip(columns.to_vec(), 0), 3 * WORD + url.len());
}

#[test]
fn values_far_into_a_long_row_come_back() {
    let lengths = [32_767, 32_768, 1, 32_767, 0, 70_000, 40];
    for first in 0..lengths.len() {
        let columns = (lengths[first..].iter().zip('a'..))
            .map(|(&length, letter)| texts([Some(letter.to_string().repeat(length)), None]));
        round_trip(columns.collect(), 0);
    }
}
