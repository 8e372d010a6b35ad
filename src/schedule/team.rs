//! Decides whether a loop of small steps runs whole in one kernel on a GPU, and on how many lanes.
//!
//! That saves the launches of every turn, and any wait of the host for the loop's condition. The price is that each
//! element is the work of a single lane, however long that is.

use super::machine::{Machine, power_of_two};
use super::mapping::{Manner, Mapping};
use super::survey::Survey;
use crate::ir::{Costs, Graph, Id, Op, Reducer, Rule, rewrite};

/// Every lane makes its own copy of an array with no more elements than this.
const HANDFUL: i128 = 16;
/// The work that one block does in the time of a launch.
const BLOCK_WORK: f64 = 150_000.0;
/// The work that one lane does in that time.
const LANE_WORK: f64 = 600.0;
/// With more elements than this, launches are a small part of a turn.
const MOST_ELEMENTS: f64 = 1_500_000.0;
/// About as many blocks as are resident on a large GPU.
const LIKELY_BLOCKS: f64 = 128.0;
/// A team is given a block for this many elements, even though a block has more lanes.
const ELEMENTS_PER_BLOCK: f64 = 512.0;
/// With more lanes than this, a large GPU runs each of them more slowly.
const LANES_AT_ONCE: f64 = 49_152.0;
const WORK_OF_BARRIER: f64 = 24.0;
const LEAST_TURNS: f64 = 4.0;
/// The least work in a turn of an element's own loop, and the turns that it takes lanes to combine their values.
const WORK_OF_TURN: f64 = 8.0;
const TURNS_OF_EXCHANGE: f64 = 16.0;

/// Whether the lanes of a group make one copy of the array between them.
pub fn is_common(graph: &Graph, array: Id) -> bool {
    is_many(graph, &graph.shape(array))
}

pub fn is_many(graph: &Graph, sizes: &[Id]) -> bool {
    sizes.iter().fold(1i128, |count, &size| count.saturating_mul(graph[size].interval.high)) > HANDFUL
}

/// The loop as the kernel should run it, and its mapping, if one kernel is likely to be faster than many.
pub fn choose(
    graph: &mut Graph,
    machine: &Machine,
    costs: &mut Costs,
    id: Id,
    is_done: &dyn Fn(Id) -> bool,
) -> Option<(Id, Mapping)> {
    let turns = graph.estimate_turns(id);
    if turns < LEAST_TURNS {
        return None;
    }
    let id = rewrite(graph, &[id], &mut JoinReductions { is_done })[0];
    let mut turn = Turn::default();
    turn.add_loop(graph, costs, id, 1.0)?;
    let launches = turn.launches.max(1.0);
    let blocks = match turn.work() <= BLOCK_WORK * launches {
        true => 1.0,
        // Blocks meet no faster than kernels that only write arrays can follow each other.
        false if !turn.has_exchange || machine.team_blocks == 1.0 || turn.widest() > MOST_ELEMENTS => return None,
        false => (turn.widest() / ELEMENTS_PER_BLOCK).ceil().clamp(2.0, machine.team_blocks),
    };
    let most_lanes = f64::from(machine.most_lanes);
    let lanes = if blocks > 1.0 { most_lanes } else { power_of_two(turn.widest()).clamp(32.0, most_lanes) };
    let all_lanes = lanes * blocks.min(LIKELY_BLOCKS);
    if turns * turn.lane_turns(all_lanes) > machine.most_turns {
        return None;
    }
    let mapping = Mapping { lanes: lanes as u32, manner: Manner::Team(blocks as u32), ..Mapping::serial() };
    (turn.lane_work(all_lanes) <= LANE_WORK * launches + 2.0 * turn.work() / all_lanes).then_some((id, mapping))
}

/// A group for each row of an array, if the rows are too few to fill a GPU, and each runs a loop over arrays of its own.
pub fn for_each_row(graph: &Graph, machine: &Machine, costs: &mut Costs, id: Id, survey: &Survey) -> Option<Mapping> {
    let has_loop = survey.loops.iter().any(|&inner| matches!(graph[inner].op, Op::Loop { .. }));
    (machine.is_gpu() && has_loop && graph[id].op == Op::Build && !survey.rows.is_empty()).then_some(())?;
    let mut row = Turn::default();
    for (inner, _) in graph.body_nodes(id).into_iter().filter(|&(_, level)| level <= survey.rows.len()) {
        row.add(graph, costs, inner, 1.0)?;
    }
    let lanes = power_of_two(row.widest()).clamp(32.0, machine.lanes.into());
    let waves = |lanes: f64| (graph.estimate_count(&survey.rows) * lanes / LANES_AT_ONCE).max(1.0);
    let together = waves(lanes) * (row.lane_work(lanes) + WORK_OF_BARRIER * row.launches);
    let is_quicker = 2.0 * together < waves(1.0) * row.work() && row.lane_turns(lanes) <= machine.most_turns;
    is_quicker.then(|| Mapping {
        group_shape: graph.extents(&survey.rows),
        lane_shape: graph.extents(&survey.columns),
        lanes: lanes as u32,
        manner: Manner::Team(1),
        ..Mapping::serial()
    })
}

/// One loop across the lanes.
struct Step {
    elements: f64,
    element_work: f64,
    /// How often a turn takes it.
    repeats: f64,
}

/// What one turn of the outermost loop does.
#[derive(Default)]
struct Turn {
    steps: Vec<Step>,
    /// How many launches it would be, as kernels of its own.
    launches: f64,
    has_exchange: bool,
}

impl Turn {
    fn work(&self) -> f64 {
        self.steps.iter().map(|step| step.elements * step.element_work).sum()
    }

    fn widest(&self) -> f64 {
        self.steps.iter().map(|step| step.elements).fold(1.0, f64::max)
    }

    fn lane_work(&self, lanes: f64) -> f64 {
        self.steps.iter().map(|step| (step.elements / lanes).ceil() * step.element_work).sum()
    }

    /// Roughly, the turns of all the loops that a lane runs.
    fn lane_turns(&self, lanes: f64) -> f64 {
        let across = self.steps.iter().filter(|step| step.elements > 1.0);
        let own: f64 = across.map(|step| step.repeats * (step.elements / lanes).ceil()).sum();
        1.0 + own
            + self.lane_work(lanes) / WORK_OF_TURN
            + if self.has_exchange { TURNS_OF_EXCHANGE * self.launches } else { 0.0 }
    }

    fn add_loop(&mut self, graph: &Graph, costs: &mut Costs, id: Id, repeats: f64) -> Option<()> {
        graph.body_nodes(id).into_iter().try_for_each(|(inner, _)| self.add(graph, costs, inner, repeats))
    }

    fn add(&mut self, graph: &Graph, costs: &mut Costs, id: Id, repeats: f64) -> Option<()> {
        let (node, binders) = (&graph[id], graph[id].binders());
        match node.op {
            Op::Loop { .. } => return self.add_loop(graph, costs, id, repeats * graph.estimate_turns(id)),
            Op::Build | Op::Reduce(_) | Op::Scatter { .. } if is_many(graph, &graph.extents(binders)) => {
                let is_reduction = matches!(node.op, Op::Reduce(_));
                let element_work = repeats * (1.0 + costs.levels(graph, id).iter().sum::<f64>());
                self.steps.push(Step { elements: graph.estimate_count(binders), element_work, repeats });
                self.launches += repeats;
                self.has_exchange |= is_reduction;
            }
            Op::Build | Op::Reduce(_) | Op::Scatter { .. } => {
                return self.add_loop(graph, costs, id, repeats * graph.estimate_count(binders));
            }
            Op::Scan(_) | Op::Grow | Op::Library(_) if is_common(graph, id) => return None,
            _ => self.steps.push(Step { elements: 1.0, element_work: repeats * costs.work(graph, id), repeats }),
        }
        Some(())
    }
}

/// Makes one reduction of a reduction over all of a matrix, so that lanes can run across its elements.
struct JoinReductions<'a> {
    is_done: &'a dyn Fn(Id) -> bool,
}

impl Rule for JoinReductions<'_> {
    fn keeps(&self, id: Id) -> bool {
        (self.is_done)(id)
    }

    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let (Op::Reduce(reducer @ Reducer::Fold(_)), &[row, inner]) = (graph[id].op, &graph[id].operands[..]) else {
            return id;
        };
        if graph[inner].op != graph[id].op || !graph[inner].depends_on(row) {
            return id;
        }
        let (column, term) = (graph[inner].operands[0], graph[inner].body());
        if graph[column].depends_on(row) {
            return id;
        }
        let shape = graph.extents(&[row, column]);
        let count = graph.product(&shape);
        let position = graph.new_index(count);
        let place = graph.unflatten(position, &shape);
        let term = graph.substitute(term, &[row, column], &place);
        graph.reduce(reducer, position, term)
    }
}
