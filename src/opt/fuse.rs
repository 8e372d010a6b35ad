//! Fusion: decides which arrays are never stored, but have their elements computed where they are read.
//!
//! Arrays are judged from the outputs toward the inputs. So every read of one is known in its final form, inside the
//! loops that will really run it, and can be counted.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::nest::{Nest, Nests, OUTSIDE};
use crate::ir::{Costs, Graph, Id, IdMap, IdSet, Node, Op};
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fusion {
    /// Only arrays that cost no more than a read: slices, transposes, ranges and constants.
    Views,
    /// Only arrays that a kernel would make for itself.
    WithinKernels,
    /// `spare_work` is how much more each element may cost if that saves storing it.
    All { spare_work: f64 },
}

/// The most nodes that one chain of fused arrays may come to. It bounds both kernels and compile time.
const MAX_NODES: usize = 2_000;
const MAX_VIEW_NODES: usize = 16;
/// Storing an array inside a kernel is dear, so more is worth computing twice.
const SPARE_WORK_IN_KERNEL: f64 = 64.0;
/// An array in a kernel with this few elements is always taken apart.
const SMALL: f64 = 16.0;

/// Why an array is not fused.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    NotAsked,
    NeededWhole,
    TooMuchCode,
    /// The reads at these places would do its work so many times over.
    Repeats {
        times: f64,
        reads: Vec<Span>,
    },
}

/// The element that replaces each read of a fused array. `refusals` gets the place of each other array.
pub fn fuse(graph: &mut Graph, roots: &[Id], fusion: Fusion, refusals: &mut Vec<(Span, Refusal)>) -> IdMap<Id> {
    let mut fuser = Fuser {
        graph,
        fusion,
        nests: Nests::new(false),
        costs: Costs::default(),
        depths: IdMap::default(),
        seen: FxHashSet::default(),
        waiting: BTreeMap::new(),
        stored: IdSet::default(),
        elements: IdMap::default(),
        refusals,
    };
    for &root in roots {
        fuser.visit(root, OUTSIDE, Spent::default());
    }
    while let Some((array, uses)) = fuser.waiting.pop_last() {
        fuser.judge(array, uses);
    }
    fuser.elements
}

/// What the arrays fused so far have added to the kernel that a use is in.
#[derive(Clone, Copy, Default)]
struct Spent {
    work: f64,
    nodes: usize,
    /// How many stored arrays lie between the kernel and the outputs.
    stage: u32,
}

#[derive(Default)]
struct Uses {
    reads: Vec<(Id, Nest)>,
    /// The nests in which it would be made.
    homes: BTreeSet<Nest>,
    whole: bool,
    spent: Spent,
}

struct Fuser<'a> {
    graph: &'a mut Graph,
    fusion: Fusion,
    nests: Nests,
    costs: Costs,
    depths: IdMap<u32>,
    seen: FxHashSet<(Id, Nest)>,
    /// Users have higher numbers than their operands, so the last of these has no use left to find.
    waiting: BTreeMap<Id, Uses>,
    stored: IdSet,
    elements: IdMap<Id>,
    refusals: &'a mut Vec<(Span, Refusal)>,
}

impl Fuser<'_> {
    fn visit(&mut self, id: Id, nest: Nest, spent: Spent) {
        let nest = self.nests.around(self.graph, nest, &[id]);
        if !self.seen.insert((id, nest)) {
            return;
        }
        let operands = self.graph[id].operands.clone();
        if self.is_fusible(id, nest) {
            self.record(id, nest, spent).whole = true;
        } else if self.graph[id].op == Op::Index && self.is_fusible(operands[0], nest) {
            self.record(operands[0], nest, spent).reads.push((id, nest));
        } else {
            self.visit_operands(id, nest, spent);
        }
    }

    fn visit_operands(&mut self, id: Id, nest: Nest, spent: Spent) {
        let node = self.graph[id].clone();
        let phase = if node.binders().is_empty() { (0, 0) } else { (self.depth(id), spent.stage) };
        let inner = self.nests.enter(self.graph, nest, id, phase);
        for &operand in &node.operands {
            self.visit(operand, inner, spent);
        }
    }

    fn is_fusible(&mut self, id: Id, nest: Nest) -> bool {
        let node = self.graph[id].clone();
        match node.op {
            Op::Build => true,
            // Outside kernels a choice between arrays stays one, so that only one of them is made.
            Op::Select if node.rank > 0 && self.nests.in_kernel(self.nests.around(self.graph, nest, &[id])) => {
                self.graph.shape(node.operands[1]) == self.graph.shape(node.operands[2])
            }
            _ => false,
        }
    }

    fn record(&mut self, array: Id, nest: Nest, spent: Spent) -> &mut Uses {
        let uses = self.waiting.entry(array).or_default();
        uses.homes.insert(self.nests.around(self.graph, nest, &[array]));
        let most = uses.spent;
        uses.spent = Spent {
            work: most.work.max(spent.work),
            nodes: most.nodes.max(spent.nodes),
            stage: most.stage.max(spent.stage),
        };
        uses
    }

    /// The longest chain of loops beneath the node. Of two nodes with one depth, neither waits for the other.
    fn depth(&mut self, id: Id) -> u32 {
        if let Some(&depth) = self.depths.get(&id) {
            return depth;
        }
        let mut depth = 0;
        for operand in self.graph[id].operands.clone() {
            let op = self.graph[operand].op;
            depth = depth.max(self.depth(operand) + u32::from(op.is_heavy() && op != Op::Build));
        }
        self.depths.insert(id, depth);
        depth
    }

    fn judge(&mut self, array: Id, uses: Uses) {
        let was_fused = uses.reads.iter().any(|(read, _)| self.elements.contains_key(read));
        let price = (!self.stored.contains(&array)).then(|| self.price(array, &uses));
        let verdict =
            price.and_then(|price| price.map_err(|why| self.refusals.push((self.graph[array].span, why))).ok());
        let fused = verdict.or(was_fused.then_some(uses.spent));
        if fused.is_none() {
            self.stored.insert(array);
        }
        for &(read, nest) in &uses.reads {
            match fused {
                Some(spent) => {
                    let element = self.element(read);
                    self.visit(element, nest, spent);
                }
                None => {
                    self.graph[read].operands.clone()[1..].iter().for_each(|&index| self.visit(index, nest, uses.spent))
                }
            }
        }
        if fused.is_none() || uses.whole {
            let stage = uses.spent.stage + u32::from(!uses.reads.is_empty());
            for &home in &uses.homes {
                self.visit_operands(array, home, Spent { stage, ..Spent::default() });
            }
        }
    }

    fn element(&mut self, read: Id) -> Id {
        let indices = self.graph[read].operands[1..].to_vec();
        let array = self.graph[self.graph[read].operands[0]].clone();
        self.graph.span = array.span;
        let element = match array.op {
            Op::Select => {
                let [then, otherwise] = [1, 2].map(|side| self.graph.index(array.operands[side], &indices));
                self.graph.select(array.operands[0], then, otherwise)
            }
            _ => {
                let element = self.graph.substitute(array.body(), array.binders(), &indices);
                let ignored = array
                    .binders()
                    .iter()
                    .zip(&indices)
                    .filter(|(binder, _)| !self.graph[array.body()].depends_on(**binder));
                let ignored: Vec<Id> = ignored.map(|(_, &index)| index).collect();
                ignored.into_iter().fold(element, |element, index| self.checked_as(index, element))
            }
        };
        self.elements.insert(read, element);
        element
    }

    /// An element that is the same at every index must still fail where its index does.
    fn checked_as(&mut self, index: Id, element: Id) -> Id {
        let check = self.graph[index].clone();
        if !matches!(check.op, Op::Check(_)) {
            return element;
        }
        self.graph.span = check.span;
        self.graph.make(check.op, self.graph[element].ty, &[&[element], &check.operands[1..]].concat())
    }

    /// What will have been spent if the array is fused, or why it is better stored.
    fn price(&mut self, array: Id, uses: &Uses) -> Result<Spent, Refusal> {
        let in_kernel = uses.homes.iter().any(|&home| self.nests.in_kernel(home));
        if uses.reads.is_empty() {
            return Err(Refusal::NeededWhole);
        }
        if self.fusion == Fusion::WithinKernels && !in_kernel {
            return Err(Refusal::NotAsked);
        }
        if self.graph[array].op == Op::Select {
            return (!uses.whole).then_some(uses.spent).ok_or(Refusal::NeededWhole);
        }
        let body = self.graph.nodes_within(array);
        let copies = uses.reads.iter().map(|&(read, _)| read).collect::<IdSet>().len();
        let spent = Spent { nodes: uses.spent.nodes + copies * body.len(), ..uses.spent };
        let loads = body.iter().filter(|&&id| self.graph[id].op == Op::Index).count();
        let is_heavy = body.iter().any(|&id| self.graph[id].op.is_heavy() && self.graph[id].op != Op::Build);
        if spent.nodes > MAX_NODES && (copies > 1 || !in_kernel) {
            return Err(Refusal::TooMuchCode);
        }
        if self.is_view(&body) && loads <= usize::from(!uses.whole) && !self.narrows(array) {
            return Ok(spent);
        }
        let spare_work = match self.fusion {
            _ if uses.whole => return Err(Refusal::NeededWhole),
            Fusion::Views => return Err(Refusal::NotAsked),
            Fusion::All { spare_work } if !in_kernel => spare_work,
            _ => SPARE_WORK_IN_KERNEL,
        };
        let (as_stored, as_fused, elements) = self.work(array, uses);
        let extra = ((as_fused - as_stored) / elements).max(0.0);
        let is_small = in_kernel && self.graph.estimate_count(self.graph[array].binders()) <= SMALL;
        match extra {
            _ if is_small && (!is_heavy || as_fused <= 4.0 * as_stored) => Ok(spent),
            0.0 => Ok(spent),
            _ if is_heavy || spent.work + extra > spare_work => {
                let reads = uses.reads.iter().map(|&(read, _)| self.graph[read].span).collect();
                Err(Refusal::Repeats { times: as_fused / as_stored, reads })
            }
            _ => Ok(Spent { work: spent.work + extra, ..spent }),
        }
    }

    fn is_view(&self, body: &[Id]) -> bool {
        let is_free = |&id: &Id| {
            let node = &self.graph[id];
            !node.op.is_heavy() && (!node.ty.is_float() || matches!(node.op, Op::Index | Op::Cast | Op::Check(_)))
        };
        body.len() <= MAX_VIEW_NODES && body.iter().all(is_free)
    }

    /// Whether the array only holds another's integers in fewer bytes, which is worth storing if they are read often.
    fn narrows(&self, array: Id) -> bool {
        let element = &self.graph[self.graph[array].body()];
        let is_wider =
            |source: &Node| source.op == Op::Index && source.ty.is_integer() && source.ty.bytes() > element.ty.bytes();
        element.op == Op::Cast && element.ty.is_integer() && is_wider(&self.graph[element.operands[0]])
    }

    /// The work of all elements if the array is stored, the work if it is fused, and the number of elements.
    fn work(&mut self, array: Id, uses: &Uses) -> (f64, f64, f64) {
        let binders = self.graph[array].binders().to_vec();
        let made: f64 = uses.homes.iter().map(|&home| self.nests.turns(home)).sum();
        let (mut as_stored, mut as_fused, mut count) = (0.0, 0.0, made);
        for (axis, cost) in self.costs.levels(self.graph, array).into_iter().enumerate() {
            count *= self.graph.estimate_count(&binders[axis..=axis]).max(1.0);
            as_stored += cost * count;
            // Reads that agree up to this axis share the work of this level.
            let start = |&(read, nest): &(Id, Nest)| {
                let start = &self.graph[read].operands[..axis + 2];
                (start.to_vec(), self.nests.around(self.graph, nest, start))
            };
            let starts: BTreeSet<_> = uses.reads.iter().map(start).collect();
            as_fused += cost * starts.iter().map(|&(_, nest)| self.nests.turns(nest)).sum::<f64>();
        }
        // Equal counts that were multiplied in another order may differ in their last bits.
        (as_stored * (1.0 + 1e-9), as_fused, count)
    }
}
