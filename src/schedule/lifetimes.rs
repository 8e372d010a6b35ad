//! Frees each slot after its last use. That is also what lets an update happen in place: by then the slot that is
//! written is the only one to hold its buffer.

use std::collections::BTreeSet;

use shimmer_runtime::plan::{Figure, Function, Plan, Size, Slot, Step, Tensor};

type Slots = BTreeSet<Slot>;

pub fn free_when_dead(plan: &mut Plan) {
    // A function also needs what the functions that it calls need, which takes a round for each to settle.
    let mut lifetimes = Lifetimes { captured: vec![Slots::new(); plan.functions.len()] };
    for _ in 0..plan.functions.len() {
        lifetimes.captured = plan.functions.iter().map(|function| lifetimes.captured_by(function)).collect();
    }
    for (function, captured) in plan.functions.iter_mut().zip(&lifetimes.captured) {
        let live = function.results.iter().chain(captured).copied().collect();
        lifetimes.block(&mut function.body, live);
    }
    lifetimes.block(&mut plan.steps, plan.outputs.iter().flat_map(tensor_slots).collect());
}

struct Lifetimes {
    /// For each function, the slots outside its frame that it reads.
    captured: Vec<Slots>,
}

impl Lifetimes {
    fn captured_by(&self, function: &Function) -> Slots {
        let mut live = self.block(&mut function.body.clone(), function.results.iter().copied().collect());
        live.retain(|slot| !function.frame.contains(&slot.0));
        live
    }

    /// Adds the frees, given the slots that are needed afterwards. Gives those that are needed before.
    fn block(&self, steps: &mut Vec<Step>, mut live: Slots) -> Slots {
        let mut reversed = Vec::new();
        for mut step in std::mem::take(steps).into_iter().rev() {
            let (reads, writes) = self.step(&mut step, &live);
            let dead: Slots = reads.iter().chain(&writes).copied().filter(|slot| !live.contains(slot)).collect();
            reversed.extend(dead.into_iter().map(Step::Free));
            reversed.push(step);
            writes.iter().for_each(|slot| _ = live.remove(slot));
            live.extend(reads);
        }
        steps.extend(reversed.into_iter().rev());
        live
    }

    /// The slots that a step reads, and those that it fills anew.
    fn step(&self, step: &mut Step, live: &Slots) -> (Vec<Slot>, Vec<Slot>) {
        let all = |leaves: &[Tensor]| leaves.iter().flat_map(tensor_slots).collect::<Vec<_>>();
        match step {
            Step::Constant { to, .. } | Step::Input { to, .. } => (vec![], vec![*to]),
            Step::Allocate { tensor, .. } => (size_slots(&tensor.shape).collect(), vec![tensor.slot]),
            Step::Share(pairs) => pairs.iter().map(|&(to, from)| (from, to)).unzip(),
            Step::Free(_) => (vec![], vec![]),
            Step::Own { tensor, .. } => (tensor_slots(tensor).collect(), vec![]),
            Step::Launch { groups, buffers, scalars, .. } => {
                (buffers.iter().chain(&*scalars).copied().chain(size_slots(&[*groups])).collect(), vec![])
            }
            Step::Multiply { product, left, right, out, .. } => {
                (figure_slots(&product.figures()).chain([*left, *right, *out]).collect(), vec![])
            }
            Step::Attend { arrays, figures, .. } => (figure_slots(figures).chain(*arrays).collect(), vec![]),
            Step::Sort { keys, out, .. } => (tensor_slots(keys).chain([*out]).collect(), vec![]),
            Step::Algebra { factors, data, .. } => {
                (factors.iter().chain([&*data]).flat_map(tensor_slots).collect(), vec![])
            }
            Step::Act { leaves, .. } => (all(leaves), vec![]),
            Step::Load { when, path, sizes, leaves, .. } => (vec![*when, *path], [&sizes[..], leaves].concat()),
            Step::Format { to, leaves, .. } => (all(leaves), vec![*to]),
            Step::Call { function, arguments, results, .. } => {
                (arguments.iter().chain(&self.captured[*function]).copied().collect(), results.clone())
            }
            Step::If { condition, then, otherwise } => {
                let mut sides = [then, otherwise];
                let before = sides.each_mut().map(|side| self.block(side, live.clone()));
                // What only the other side needs is freed first, so that this side can update in place.
                for (side, (own, other)) in sides.into_iter().zip([(0, 1), (1, 0)]) {
                    side.splice(..0, before[other].difference(&before[own]).copied().map(Step::Free));
                }
                let needed = &before[0] | &before[1];
                (needed.iter().copied().chain([*condition]).collect(), live.difference(&needed).copied().collect())
            }
            Step::Loop { counter, limit, head, condition, body } => {
                let mut carried =
                    self.exposed(head, self.exposed(body, Slots::new()).into_iter().chain(*condition).collect());
                carried.remove(counter);
                carried.extend(live.iter().copied().chain(size_slots(&[*limit])));
                let before_body = self.block(body, carried.clone());
                let after_head: Slots = before_body.iter().chain(live).copied().chain(*condition).collect();
                body.splice(..0, after_head.difference(&before_body).copied().map(Step::Free));
                self.block(head, after_head.clone());
                (carried.iter().copied().collect(), after_head.difference(&carried).copied().collect())
            }
        }
    }

    /// The slots that are needed before the steps, which are left as they are.
    fn exposed(&self, steps: &[Step], live: Slots) -> Slots {
        self.block(&mut steps.to_vec(), live)
    }
}

fn size_slots(sizes: &[Size]) -> impl Iterator<Item = Slot> {
    sizes.iter().filter_map(|size| if let Size::Late(slot) = size { Some(*slot) } else { None })
}

fn figure_slots(figures: &[Figure]) -> impl Iterator<Item = Slot> {
    figures.iter().filter_map(|figure| if let Figure::Late(slot) = figure { Some(*slot) } else { None })
}

fn tensor_slots(tensor: &Tensor) -> impl Iterator<Item = Slot> {
    size_slots(&tensor.shape).chain([tensor.slot])
}
