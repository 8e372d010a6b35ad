//! Shares a plan's outermost steps out among an accelerator's streams.
//!
//! A *strand* is a chain of steps, each of which needs the one before. Those that take long and yet leave most of the
//! device idle get streams of their own. This decides speed alone: `hazards` keeps any choice correct.

use rustc_hash::FxHashMap;

use crate::device::STREAMS;
use crate::plan::{Code, Plan, Routine, Size, Slot, Step};

/// A launch of more threads, or a product of more elements, fills a device by itself.
const NARROW_THREADS: u64 = 1 << 17;
const NARROW_PRODUCT: f64 = 1e6;
/// A launch is as slow as this many operations of a narrow kernel, and a stream is worth about ten launches.
const LAUNCH_WORK: f64 = 1e5;
const STREAM_WORK: f64 = 10.0 * LAUNCH_WORK;
/// Stands for the turns of a loop that are not known beforehand.
const UNKNOWN_TURNS: u64 = 64;

/// Before the step at `position`, the current stretch ends and work goes on in `stream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch {
    pub position: usize,
    pub stream: usize,
}

/// A step with work for the accelerator, and the steps of the host that lead up to it.
struct Task {
    start: usize,
    strand: usize,
    needs: Vec<usize>,
}

struct Strand {
    last_task: usize,
    narrow_work: f64,
}

/// In order. There are none if one stream is enough.
pub fn switches(plan: &Plan, routines: &[Routine]) -> Vec<Switch> {
    let (tasks, strands) = find(plan, routines);
    // Short strands share stream 0, where no long one can hold them up.
    let mut long = 0;
    let stream_of = |strand: &Strand| {
        let is_long = strand.narrow_work >= STREAM_WORK;
        long += usize::from(is_long);
        if is_long { 1 + (long - 1) % (STREAMS - 1) } else { 0 }
    };
    let streams: Vec<usize> = strands.iter().map(stream_of).collect();
    if long < 2 {
        return Vec::new();
    }
    let stream = |task: usize| streams[tasks[task].strand];
    let mut is_awaited = vec![false; tasks.len()];
    for (number, task) in tasks.iter().enumerate() {
        task.needs.iter().for_each(|&need| is_awaited[need] |= stream(need) != stream(number));
    }
    let starts_stretch = |&task: &usize| task == 0 || stream(task) != stream(task - 1) || is_awaited[task - 1];
    (0..tasks.len())
        .filter(starts_stretch)
        .map(|task| Switch { position: tasks[task].start, stream: stream(task) })
        .collect()
}

fn find(plan: &Plan, routines: &[Routine]) -> (Vec<Task>, Vec<Strand>) {
    let (mut tasks, mut strands) = (Vec::<Task>::new(), Vec::<Strand>::new());
    let (mut makers, mut start) = (FxHashMap::<Slot, usize>::default(), 0);
    for (position, step) in plan.steps.iter().enumerate() {
        match step {
            Step::Free(_) if position == start => start += 1,
            Step::Share(pairs) => {
                let shared: Vec<_> = pairs.iter().filter_map(|(to, from)| Some((*to, *makers.get(from)?))).collect();
                makers.extend(shared);
            }
            _ => {}
        }
        let Some(work) = narrow_work(step, routines) else { continue };
        let (number, mut needs) = (tasks.len(), Vec::<usize>::new());
        step.each(&mut |inner| {
            for (slot, is_written) in buffers(inner, routines) {
                needs.extend(makers.get(&slot).filter(|&&maker| maker != number));
                if is_written {
                    makers.insert(slot, number);
                }
            }
        });
        let open = needs.iter().filter(|&&need| strands[tasks[need].strand].last_task == need);
        let heaviest = open
            .map(|&need| tasks[need].strand)
            .max_by(|&a, &b| strands[a].narrow_work.total_cmp(&strands[b].narrow_work));
        let strand = heaviest.unwrap_or_else(|| {
            strands.push(Strand { last_task: number, narrow_work: 0.0 });
            strands.len() - 1
        });
        strands[strand] = Strand { last_task: number, narrow_work: strands[strand].narrow_work + work };
        tasks.push(Task { start, strand, needs });
        start = position + 1;
    }
    (tasks, strands)
}

/// The part of a step's work that leaves room on the accelerator, if it has any work there at all.
fn narrow_work(step: &Step, routines: &[Routine]) -> Option<f64> {
    let of_blocks = |blocks: [&[Step]; 2]| {
        blocks.into_iter().flatten().filter_map(|step| narrow_work(step, routines)).reduce(|a, b| a + b)
    };
    let if_narrow = |is_narrow: bool, work: f64| Some(if is_narrow { LAUNCH_WORK + work } else { 0.0 });
    match step {
        Step::Launch { kernel, groups, .. } => {
            let Routine { code: Code::Accelerator(source), work, .. } = &routines[*kernel] else { return None };
            let lanes = source.threads_per_block / source.groups_per_block.max(1) * source.team_blocks.unwrap_or(1);
            if_narrow(
                matches!(groups, Size::Fixed(groups) if groups.saturating_mul(lanes.into()) <= NARROW_THREADS),
                *work,
            )
        }
        Step::Multiply { product, .. } => {
            let product = product.map(|figure| figure.or(i64::MAX) as f64);
            let elements = product.batch * product.rows * product.columns;
            if_narrow(elements <= NARROW_PRODUCT, elements * product.depth / 16.0)
        }
        Step::Algebra { .. } | Step::Sort { .. } | Step::Attend { .. } => Some(LAUNCH_WORK),
        Step::If { then, otherwise, .. } => of_blocks([then, otherwise]),
        Step::Loop { limit, head, condition, body, .. } => {
            let turns = if let (Size::Fixed(turns), None) = (limit, condition) { *turns } else { UNKNOWN_TURNS };
            of_blocks([head, body]).map(|work| work * turns as f64)
        }
        _ => None,
    }
}

/// The slots that a step itself passes on or gives to the accelerator, each with whether it is written.
fn buffers(step: &Step, routines: &[Routine]) -> Vec<(Slot, bool)> {
    match step {
        Step::Launch { kernel, buffers, .. } => buffers.iter().copied().zip(routines[*kernel].writes.clone()).collect(),
        Step::Multiply { left, right, out, .. } => vec![(*left, false), (*right, false), (*out, true)],
        Step::Algebra { factors, data, .. } => {
            factors.iter().map(|factors| (factors.slot, false)).chain([(data.slot, true)]).collect()
        }
        Step::Attend { arrays, .. } => arrays.iter().map(|slot| (*slot, Some(slot) == arrays.last())).collect(),
        Step::Sort { keys, out, .. } => vec![(keys.slot, false), (*out, true)],
        Step::Share(pairs) => pairs.iter().flat_map(|&(to, from)| [(from, false), (to, true)]).collect(),
        _ => Vec::new(),
    }
}
