//! How the loops of one array or reduction are laid over groups and lanes.

use super::machine::{Machine, power_of_two};
use super::moves::{is_large_map, transposes};
use super::patch::Patch;
use super::scan::{TERMS_PER_LANE, is_in_tiles};
use super::survey::Survey;
use super::window;
use crate::ir::{Graph, Id, Interval, Monoid, Op, Scalar};
use crate::kernel::Local;

/// On the CPU, lanes run along the last axes alone once those are this long, so that no index needs a division.
const LONG_AXIS: f64 = 64.0;
const BINS_BYTES: usize = 40 << 10;
/// The most terms that one group adds into its bins.
const MOST_FOR_BINS: i64 = 1 << 20;
const TILE_LANES: u32 = 128;
/// Up to this length a lane scans a whole row.
const SHORT_SCAN: i64 = 64;
const PATCH_LANES: u32 = 128;
const CACHE_LINE: i64 = 64;
/// The lines of this many lanes stay in the cache while a band's rows are read from them.
const BAND_LANES: u32 = 64;
/// A larger body is not written out for each row of a band.
const MAX_BAND_NODES: usize = 60;
/// With more work for each element, a second turn adds more registers than it hides waiting.
const LIGHT_WORK: f64 = 100.0;
/// A larger body is not written out for each element of a packet.
const MAX_PACKET_NODES: usize = 400;

/// The first axes come from the number of the group, lanes run across the next, and each lane loops over the rest.
/// What depends on the first alone is computed by the group together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mapping {
    pub group_shape: Vec<Id>,
    pub lane_shape: Vec<Id>,
    /// How many of the lanes' elements one group takes, if not all.
    pub chunk: Option<i64>,
    pub lanes: u32,
    /// How many neighbouring elements a lane takes at once.
    pub packet: i64,
    pub manner: Manner,
}

/// What a kernel does beyond giving each lane its elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Manner {
    Plain,
    /// Every lane runs, even past the end, so that they can load tiles of terms together.
    Tiles,
    /// Likewise, for the windows of a vector that terms look up.
    Windows,
    /// Each group fills a histogram in shared memory.
    Bins(Local),
    /// Each lane takes a patch, and `chunk` counts patches.
    Patches(Patch),
    /// The last axis of the groups counts bands of this many rows, and each lane takes a column of one.
    Bands(i64),
    /// Each group scans a row through shared memory.
    LongScan,
    /// Each lane does.
    ShortScans,
    /// A group runs a whole loop, and spans up to this many blocks. If there are several groups, each is one block.
    Team(u32),
}

impl Mapping {
    /// For code that is not spread at all.
    pub fn serial() -> Self {
        Mapping {
            group_shape: Vec::new(),
            lane_shape: Vec::new(),
            chunk: None,
            lanes: 1,
            packet: 1,
            manner: Manner::Plain,
        }
    }

    pub fn choose(graph: &mut Graph, machine: &Machine, id: Id, survey: &Survey) -> Self {
        if let Some(patch) = machine.is_gpu().then(|| Patch::choose(graph, id, survey.rows.len())).flatten() {
            let (lane_shape, chunk) = (graph.extents(&survey.rows), Some(PATCH_LANES.into()));
            return Mapping {
                lane_shape,
                chunk,
                lanes: PATCH_LANES,
                manner: Manner::Patches(patch),
                ..Mapping::serial()
            };
        }
        if machine.is_gpu() && interleaves(graph, id, survey) {
            let (lane_shape, lanes) = (graph.shape(id), machine.lanes);
            return Mapping { lane_shape, chunk: Some(4 * i64::from(lanes)), lanes, ..Mapping::serial() };
        }
        if let Some(bands) = (!machine.is_gpu()).then(|| Self::bands(graph, machine, id, survey)).flatten() {
            return bands;
        }
        if matches!(graph[id].op, Op::Scan(_)) && is_in_tiles(graph, machine, id) {
            return Self::scan_in_tiles(graph, machine, id);
        }
        if let Some(lanes) = window::lanes(graph, machine, id, survey) {
            let (lane_shape, chunk) = (graph.extents(&survey.rows), Some(lanes.into()));
            return Mapping { lane_shape, chunk, lanes, manner: Manner::Windows, ..Mapping::serial() };
        }
        let mapping = match survey.shares_rows(graph, machine) {
            true => Self::group_for_each_row(graph, machine, survey),
            false if survey.rows.is_empty() => return Self::serial(),
            false => Self::lane_for_each_row(graph, machine, id, survey),
        };
        if let Some(bins) = shared_bins(graph, machine, id, survey).filter(|_| mapping.chunk.is_some()) {
            // A group takes enough to repay clearing and adding up its bins.
            let share = graph.estimate_count(&survey.rows) / machine.groups_to_fill;
            let chunk = power_of_two(share.max(8.0 * f64::from(bins.len))).min(MOST_FOR_BINS as f64);
            return Mapping { chunk: mapping.chunk.max(Some(chunk as i64)), manner: Manner::Bins(bins), ..mapping };
        }
        // On the CPU no two groups may add to one element.
        match own_axes(graph, id) {
            Some(own) if !machine.is_gpu() && own < mapping.group_shape.len() + mapping.lane_shape.len() => {
                let shape = [&mapping.group_shape[..], &mapping.lane_shape].concat();
                let lanes = machine.lanes_for(graph.estimate_elements(&shape[own..]), machine.lanes);
                Mapping {
                    group_shape: shape[..own].to_vec(),
                    lane_shape: shape[own..].to_vec(),
                    chunk: None,
                    lanes,
                    ..mapping
                }
            }
            _ => mapping,
        }
    }

    /// For a transpose on the CPU, so that a lane uses the whole of each cache line that it reads.
    fn bands(graph: &mut Graph, machine: &Machine, id: Id, survey: &Survey) -> Option<Self> {
        let mut group_shape = graph.extents(&survey.rows);
        let (columns, rows) = (group_shape.pop()?, group_shape.pop()?);
        let is_whole = survey.rows.len() == graph[id].rank && survey.nodes <= MAX_BAND_NODES;
        if !is_whole || !is_large_map(graph, id) || !transposes(graph, id, survey.rows.len()) {
            return None;
        }
        let height = (CACHE_LINE / survey.element_bytes.max(4) as i64).min(graph.known_int(rows)?);
        let band = graph.int(height);
        group_shape.push(graph.divide_up(rows, band));
        let lanes = machine.lanes_for(graph.estimate(columns), BAND_LANES);
        (graph.estimate(columns) >= LONG_AXIS).then(|| Mapping {
            group_shape,
            lane_shape: vec![columns],
            chunk: Some(16 * i64::from(BAND_LANES)),
            lanes,
            packet: 1,
            manner: Manner::Bands(height),
        })
    }

    fn scan_in_tiles(graph: &Graph, machine: &Machine, id: Id) -> Self {
        let mut rows = graph.shape(id);
        let length = rows.pop().expect("a scan has an axis");
        match graph.known_int(length) {
            Some(length @ ..=SHORT_SCAN) => {
                let row_bytes = machine.shared_size(graph[id].ty, length as usize);
                let lanes = if row_bytes > 128 { 64 } else { 128 };
                let lanes = if (row_bytes + 8) * lanes as usize > machine.shared_bytes { lanes / 2 } else { lanes };
                Mapping {
                    lane_shape: rows,
                    chunk: Some(lanes.into()),
                    lanes,
                    manner: Manner::ShortScans,
                    ..Mapping::serial()
                }
            }
            _ => {
                let lanes =
                    machine.lanes_for((graph.estimate(length) / TERMS_PER_LANE as f64).max(32.0), machine.lanes);
                Mapping { group_shape: rows, lanes, manner: Manner::LongScan, ..Mapping::serial() }
            }
        }
    }

    /// The most blocks that a group spans, if it runs a whole loop.
    pub fn team(&self) -> Option<u32> {
        if let Manner::Team(blocks) = self.manner { Some(blocks) } else { None }
    }

    pub fn is_scan(&self) -> bool {
        matches!(self.manner, Manner::LongScan | Manner::ShortScans)
    }

    fn group_for_each_row(graph: &Graph, machine: &Machine, survey: &Survey) -> Self {
        let length = survey.length.max(graph.estimate_count(&survey.columns));
        let has_inner_loops =
            |&reduction: &Id| graph.nodes_within(reduction).iter().any(|&inner| graph[inner].op.is_heavy());
        let is_odd = |&reduction: &Id| {
            graph.known_int(graph.extent(graph[reduction].operands[0])).is_some_and(|terms| terms % 4 != 0)
        };
        // Rows of odd length start at odd addresses.
        let is_aligned = survey.rows.is_empty() || !survey.reductions.iter().any(is_odd);
        let is_light = survey.nodes <= MAX_PACKET_NODES && !survey.reductions.iter().any(has_inner_loops);
        let packet = if is_light && is_aligned && length >= 32.0 { machine.packet(survey.element_bytes) } else { 1 };
        let packets = length / packet as f64;
        let lanes = match machine.is_gpu() {
            // Four turns for each lane keep loads in flight, and few lanes are quick to combine.
            true if graph.estimate_count(&survey.rows) >= machine.few_rows => {
                let most =
                    if length > f64::from(machine.lanes) * machine.kept_per_lane as f64 && length < machine.max_chunk {
                        512
                    } else {
                        machine.lanes
                    };
                machine.lanes_for((packets / 4.0).max(packets.min(16.0)), most)
            }
            true => machine.lanes_for(packets, if is_light { 512 } else { machine.lanes }),
            false => machine.lanes_for(packets, machine.lanes),
        };
        let (group_shape, lane_shape) = (graph.extents(&survey.rows), graph.extents(&survey.columns));
        Mapping { group_shape, lane_shape, lanes, packet, ..Mapping::serial() }
    }

    fn lane_for_each_row(graph: &Graph, machine: &Machine, id: Id, survey: &Survey) -> Self {
        let (rows, has_loops) = (&survey.rows[..], !survey.loops.is_empty() || matches!(graph[id].op, Op::Scan(_)));
        let tiled = survey.is_tiled(machine) && graph[id].op == Op::Build;
        let long = if machine.is_gpu() { f64::from(TILE_LANES) } else { LONG_AXIS };
        let first_lane_axis = match survey.is_dense || (machine.is_gpu() && !tiled) {
            true => 0,
            false => (0..rows.len()).rev().find(|&axis| graph.estimate_count(&rows[axis..]) >= long).unwrap_or(0),
        };
        let (count, all_rows) = (graph.estimate_count(&rows[first_lane_axis..]), graph.estimate_count(rows).max(1.0));
        let packet = match tiled {
            true => survey.rows_per_lane(graph, machine),
            false if all_rows >= 4096.0 && graph.is_shared_by_fours(id, rows[rows.len() - 1]) && !has_loops => 4,
            false if has_loops || survey.nodes > MAX_PACKET_NODES || all_rows < 4096.0 || !survey.reads_line_up => 1,
            false => machine.packet(survey.element_bytes),
        };
        let row_work = (survey.work / all_rows).max(1.0);
        let lanes = match (machine.is_gpu(), has_loops) {
            (true, true) if tiled && packet > 1 && count >= 16_384.0 => machine.lanes,
            // Small groups of costly rows start at different times, so that some compute while others wait for memory.
            (true, _) if has_loops || row_work > LIGHT_WORK => machine.lanes_for(count.max(32.0), TILE_LANES),
            (true, _) => machine.lanes_for(count.max(32.0), machine.lanes),
            // A few costly rows are still shared among cores. Vectors as wide as a power of two must divide the lanes.
            (false, true) => {
                let share = count.min((all_rows / 8.0).max(machine.share_of(survey.work) / row_work));
                machine.lanes_for(power_of_two(share), machine.lanes)
            }
            (false, false) => machine.lanes_for(count, machine.lanes),
        };
        let one_turn = i64::from(lanes) * packet;
        let turns = match machine.is_gpu() {
            true if has_loops || all_rows < 4.0 * machine.groups_to_fill * one_turn as f64 => 1.0,
            true if row_work > LIGHT_WORK => 1.0,
            true => (8 / packet).min(4) as f64,
            false => power_of_two((machine.share_of(survey.work) / row_work).min(machine.max_chunk) / one_turn as f64),
        };
        let (group_shape, lane_shape) =
            (graph.extents(&rows[..first_lane_axis]), graph.extents(&rows[first_lane_axis..]));
        Mapping {
            group_shape,
            lane_shape,
            chunk: Some(one_turn * turns as i64),
            lanes,
            packet,
            manner: if tiled { Manner::Tiles } else { Manner::Plain },
        }
    }

    /// What two arrays must have in common to be made by one kernel.
    pub fn kernel_key(&self) -> Self {
        match self.chunk {
            None => Mapping { lane_shape: Vec::new(), ..self.clone() },
            Some(_) => Mapping { chunk: Some(0), ..self.clone() },
        }
    }

    pub fn describe(&self) -> String {
        let lanes = self.lanes;
        match (&self.manner, self.chunk) {
            _ if lanes == 1 => "one lane".to_owned(),
            (Manner::Team(1), _) if !self.group_shape.is_empty() => {
                format!("a group of {lanes} lanes for each row and its loop")
            }
            (Manner::Team(1), _) => format!("every turn of the loop, in one group of {lanes} lanes"),
            (Manner::Team(_), _) => "every turn of the loop, on all of the GPU".to_owned(),
            (Manner::Tiles, _) => format!("{} rows for each lane, with terms in tiles of {lanes}", self.packet),
            (Manner::Windows, _) => "a row for each lane, with the vector that it looks up in shared memory".to_owned(),
            (Manner::Patches(patch), _) => format!("a patch of {} elements for each lane", patch.len()),
            (Manner::Bands(height), _) => format!("a band of {height} rows for each group of {lanes} lanes"),
            (_, None) if self.group_shape.is_empty() => format!("one group of {lanes} lanes"),
            (_, None) => format!("a group of {lanes} lanes for each row"),
            (Manner::Bins(_), Some(chunk)) => format!("{chunk} elements for each group, into bins of its own"),
            (_, Some(chunk)) => format!("{chunk} elements or rows for each group of {lanes} lanes"),
        }
    }
}

/// Whether a large map merely transposes a few long rows. A lane that took a whole short row of the result would write parts
/// of sectors, and have no work to share along it.
fn interleaves(graph: &Graph, id: Id, survey: &Survey) -> bool {
    let &[column] = &survey.tail[..] else { return false };
    let is_alike = |inner: Id| match graph[inner].op {
        Op::Index => true,
        Op::Unary(_) | Op::Binary(_) if !graph[inner].depends_on(column) => !graph[inner].ty.is_float(),
        _ => !graph[inner].operands.contains(&column),
    };
    !survey.rows.is_empty()
        && is_large_map(graph, id)
        && transposes(graph, id, graph[id].rank)
        && graph.nodes_within(id).into_iter().all(is_alike)
}

/// A group's copy of the array that a node adds into, if it is small beside the terms and fits a GPU's shared memory.
pub fn shared_bins(graph: &Graph, machine: &Machine, id: Id, survey: &Survey) -> Option<Local> {
    let (scatter, ty) = (graph[id].as_scatter()?, graph[id].ty);
    let bins = graph.shape(id).into_iter().try_fold(1i64, |bins, size| bins.checked_mul(graph.known_int(size)?))?;
    // Shared memory has no quick atomics on 64 bits, and one group's count seldom needs them.
    let total = graph[scatter.value].interval.times(Interval { low: 0, high: MOST_FOR_BINS.into() });
    let is_count = scatter.combine == Some(Monoid::Add) && ty == Scalar::I64 && survey.rows == scatter.binders;
    let element = if is_count && total.fits(Scalar::I32) { Scalar::I32 } else { ty };
    let fits = (1..=(BINS_BYTES.min(machine.shared_bytes) / element.bytes()) as i64).contains(&bins) && ty.bytes() >= 4;
    let is_busy = own_axes(graph, id) == Some(0) && graph.estimate_count(&scatter.binders) >= 64.0 * bins as f64;
    (machine.is_gpu() && fits && is_busy && survey.loops.is_empty()).then_some(Local {
        element,
        len: bins as u32,
        shared: true,
    })
}

/// For a sum into an array, how many leading binders are also indices, so that their settings never meet.
pub fn own_axes(graph: &Graph, id: Id) -> Option<usize> {
    let scatter = graph[id].as_scatter().filter(|scatter| scatter.combine.is_some())?;
    Some(scatter.binders.iter().take_while(|binder| scatter.indices.contains(binder)).count())
}
