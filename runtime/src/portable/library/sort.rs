//! Sorting. Short runs are put in order by counting, and then merged: each key finds its place by bisection.

use super::{Draft, Portable, groups_for};
use crate::device::{Address, DeviceError, KernelSource, Sort};
use crate::scalar::Scalar;

const RUN: usize = 32;

/// The first pass, a merge, and the pass that keeps only the positions.
pub fn kernels(element: Scalar) -> [KernelSource; 3] {
    let (bits, is_wide) = (8 * element.bytes(), element.bytes() == 8);
    let (word, suffix, entry) = if is_wide { ("u64", "lu", "vec4<u32>") } else { ("u32", "u", "vec2<u32>") };
    let draft = |name| {
        let order = match is_wide {
            true => {
                "fn is_before(a: Entry, b: Entry) -> bool { return select(select(a.x < b.x, a.y < b.y, a.y != b.y), a.z < b.z, a.z != b.z); }"
            }
            false => "fn is_before(a: Entry, b: Entry) -> bool { return select(a.x < b.x, a.y < b.y, a.y != b.y); }",
        };
        Draft::new(name, 3).line(&format!("// A position, and then a rank.\nalias Entry = {entry};")).line(order)
    };
    let infinity = crate::scalar::Constant::from_float(element, f64::INFINITY).bits;
    let first = draft("sort_runs")
        .line(&format!("alias Bits = {word};"))
        .constant("RUN", format!("{RUN}u"))
        .constant("IS_FLOAT", element.is_float())
        .constant("IS_SIGNED", element.is_signed())
        .constant("SIGN", format!("{:#x}{suffix}", 1u64 << (bits - 1)))
        .constant("INFINITY", format!("{infinity:#x}{suffix}"));
    let first = match is_wide {
        true => first.buffer("key_words", "vec2<u32>", false).line(
            "fn key_bits(at: u32) -> u64 { return u64(key_words[at].x) | (u64(key_words[at].y) << 32u); }
fn entry(position: u32, rank: u64) -> Entry { return vec4(position, u32(rank), u32(rank >> 32u), 0u); }",
        ),
        false => first
            .input("key", element)
            .line("fn entry(position: u32, rank: u32) -> Entry { return vec2(position, rank); }"),
    };
    let reading = |name, cell| draft(name).buffer("entries", entry, false).buffer("sorted", cell, true);
    [
        first.buffer("sorted", entry, true).finish(include_str!("runs.wgsl")),
        reading("sort_merge", entry).finish(include_str!("bisect.wgsl")),
        reading("sort_positions", "vec2<u32>").finish(
            "fn run(group: u32, lane: u32) {
    let at = group * LANES + lane;
    if at < figure(0u) { sorted[at] = vec2(entries[at].x, 0u); }
}",
        ),
    ]
}

pub fn run(gpu: &mut Portable, sort: &Sort, keys: Address, positions: Address) -> Result<(), DeviceError> {
    let ([first, merge, last], length) = (kernels(sort.element), sort.length as usize);
    let count = sort.rows * length;
    let (bytes, groups) = (2 * count * sort.element.bytes().max(4), groups_for(count));
    gpu.with_block(bytes, |gpu, mut from| {
        gpu.with_block(bytes, |gpu, mut to| {
            gpu.run_own(&first, groups, &[keys, from], &[count, length, RUN])?;
            for run in (0..).map(|pass| RUN << pass).take_while(|&run| run < length) {
                gpu.run_own(&merge, groups, &[from, to], &[count, length, run])?;
                (from, to) = (to, from);
            }
            gpu.run_own(&last, groups, &[from, positions], &[count, length, 0])
        })
    })
}
