//! Rewrites that save passes over the lanes. Each instruction is such a pass, so a copy costs as much as an addition.

use rustc_hash::{FxHashMap, FxHashSet};
use shimmer_runtime::cpu::bytecode::{Bytecode, Instruction, Op, Signs, Slot};
use shimmer_runtime::scalar::Binary;

use super::flow::{Flow, Positions, is_pure};

pub fn improve(code: &mut Bytecode) {
    drop_unused(code);
    forward_copies(code);
    fuse_multiplications(code);
    compute_into_variables(code);
    if code.lanes > 1 {
        hoist_uniform_work(code);
        work_in_memory(code);
    }
}

fn remove(code: &mut Bytecode, removed: &[bool]) {
    let mut removed = removed.iter();
    code.instructions.retain(|_| removed.next() == Some(&false));
}

/// Whether one register can stand for the other.
fn are_alike(code: &Bytecode, a: Slot, b: Slot) -> bool {
    code.varies(a) == code.varies(b) && code.register(a).ty == code.register(b).ty
}

fn drop_unused(code: &mut Bytecode) {
    let flow = Flow::of(code);
    let has_effect = |instruction: &Instruction| instruction.out.is_none() || instruction.op.target().is_some();
    let mut pending: Vec<usize> =
        (0..code.instructions.len()).filter(|&at| has_effect(&code.instructions[at])).collect();
    let (mut unused, mut needed) = (vec![true; code.instructions.len()], vec![false; code.registers.len()]);
    while let Some(position) = pending.pop() {
        unused[position] = false;
        for &input in &code.instructions[position].inputs {
            if !std::mem::replace(&mut needed[input.0 as usize], true) {
                pending.extend(flow.writes(input).iter());
            }
        }
    }
    remove(code, &unused);
}

/// Reads the original instead of a copy, if neither changes while the copy lives.
fn forward_copies(code: &mut Bytecode) {
    let flow = Flow::of(code);
    let mut originals: Vec<Slot> = (0..code.registers.len() as u32).map(Slot).collect();
    let mut removed = vec![false; code.instructions.len()];
    for (position, removed) in removed.iter_mut().enumerate() {
        code.instructions[position].inputs.iter_mut().for_each(|input| *input = originals[input.0 as usize]);
        if let Instruction { op: Op::Copy, out: Some(copy), ref inputs } = code.instructions[position]
            && are_alike(code, copy, inputs[0])
            && flow.writes(copy).only().is_some()
            && !flow.writes(inputs[0]).any_in(position..flow.end(copy))
        {
            originals[copy.0 as usize] = inputs[0];
            *removed = true;
        }
    }
    remove(code, &removed);
}

/// Joins a product to the sum that alone reads it. Uniform and varying values are treated alike, and so round alike.
fn fuse_multiplications(code: &mut Bytecode) {
    let flow = Flow::of(code);
    let mut removed = vec![false; code.instructions.len()];
    for position in 0..code.instructions.len() {
        let sum = &code.instructions[position];
        let signs = match sum.op {
            Op::Binary(Binary::Add) => [Signs::Add, Signs::Add],
            Op::Binary(Binary::Sub) => [Signs::SubtractAddend, Signs::SubtractProduct],
            _ => continue,
        };
        let fused = [1, 0].into_iter().find_map(|side| {
            let (product, addend) = (sum.inputs[side], sum.inputs[1 - side]);
            let made = flow.writes(product).only()?;
            let Instruction { op: Op::Binary(Binary::Mul), inputs: factors, .. } = &code.instructions[made] else {
                return None;
            };
            let fits = code.register(product).ty.is_float()
                && flow.reads(product).only().is_some()
                && flow.is_straight(made, position)
                && !factors.iter().any(|&factor| flow.writes(factor).any_in(made..position));
            let inputs = vec![factors[0], factors[1], addend];
            fits.then_some((made, Instruction { op: Op::MulAdd(signs[side]), out: sum.out, inputs }))
        });
        if let Some((made, instruction)) = fused {
            code.instructions[position] = instruction;
            removed[made] = true;
        }
    }
    remove(code, &removed);
}

/// Computes a value straight into the variable that it is about to be copied to.
fn compute_into_variables(code: &mut Bytecode) {
    let flow = Flow::of(code);
    let mut removed = vec![false; code.instructions.len()];
    for position in 0..code.instructions.len() {
        let Instruction { op: Op::Copy, out: Some(variable), ref inputs } = code.instructions[position] else {
            continue;
        };
        let value = inputs[0];
        if let Some(made) = flow.writes(value).only()
            && !removed[made]
            && are_alike(code, variable, value)
            && flow.is_straight(made, position)
            && flow.reads(value).last() == Some(position)
            && !flow.reads(variable).any_in(made + 1..position)
            && !flow.writes(variable).any_in(made..position)
        {
            code.instructions[made].out = Some(variable);
            for reader in flow.reads(value).iter() {
                let inputs = code.instructions[reader].inputs.iter_mut();
                inputs.filter(|input| **input == value).for_each(|input| *input = variable);
            }
            removed[position] = true;
        }
    }
    remove(code, &removed);
}

/// Moves uniform arithmetic ahead of the work on lanes in each straight stretch, so that the address of a store is known
/// before its value is computed.
fn hoist_uniform_work(code: &mut Bytecode) {
    let flow = Flow::of(code);
    let (mut held, mut held_results) = (Vec::new(), FxHashSet::default());
    for instruction in std::mem::take(&mut code.instructions) {
        let varies = instruction.out.iter().chain(&instruction.inputs).any(|&slot| code.varies(slot));
        let can_pass = is_pure(instruction.op)
            && instruction.out.is_some_and(|out| flow.writes(out).only().is_some())
            && !instruction.inputs.iter().any(|input| held_results.contains(input));
        if matches!(instruction.op, Op::Label(_)) || instruction.op.target().is_some() {
            code.instructions.append(&mut held);
            code.instructions.push(instruction);
            held_results.clear();
        } else if !varies && (held.is_empty() || can_pass) {
            code.instructions.push(instruction);
        } else {
            held_results.extend(instruction.out);
            held.push(instruction);
        }
    }
    code.instructions.append(&mut held);
}

/// Lets adjacent elements of a memory serve as a register: a load need not copy them, and a value that is stored can be
/// computed there.
fn work_in_memory(code: &mut Bytecode) {
    let flow = Flow::of(code);
    let is_adjacent = |instruction: &Instruction| code.integer(instruction.inputs[2]) == Some(1);

    // For each memory, the positions that may write it, were every candidate computed in place.
    let (mut candidates, mut writes) = (vec![], FxHashMap::<Slot, Positions>::default());
    for (position, store) in code.instructions.iter().enumerate() {
        if !matches!(store.op, Op::Write | Op::Store | Op::Scatter | Op::Accumulate(_)) {
            continue;
        }
        if let (Op::Store, &[memory, base, _, mask, value]) = (store.op, &store.inputs[..])
            && is_adjacent(store)
            && code.varies(value)
            && !code.varies(mask)
            && let Some(made) = flow.writes(value).only()
            && is_pure(code.instructions[made].op)
            && flow.is_straight(made, position)
            && !flow.writes(base).any_in(made..position)
            && !flow.reads(memory).any_in(made..position)
        {
            candidates.push((made, position));
            writes.entry(memory).or_default().push(made);
        }
        writes.entry(store.inputs[0]).or_default().push(position);
    }

    // A pure instruction may overwrite the elements that it is the last to read.
    let is_safe = |memory: Slot, register: Slot, from: usize| {
        let end = flow.end(register);
        let beyond = end + usize::from(!is_pure(code.instructions[end].op));
        writes.get(&memory).is_none_or(|writes| !writes.any_in(from + 1..beyond))
    };
    let mut aims = FxHashMap::default();
    for (made, position) in candidates {
        let inputs = &code.instructions[position].inputs;
        if is_safe(inputs[0], inputs[4], position) {
            aims.entry(made).or_insert(Instruction { op: Op::Aim, out: Some(inputs[4]), inputs: inputs[..2].to_vec() });
        }
    }
    let can_borrow = |(position, load): (usize, &Instruction)| {
        load.op == Op::Load
            && is_adjacent(load)
            && load.out.is_some_and(|out| flow.writes(out).only().is_some() && is_safe(load.inputs[0], out, position))
    };
    let borrows: Vec<bool> = code.instructions.iter().enumerate().map(can_borrow).collect();

    for (position, mut instruction) in std::mem::take(&mut code.instructions).into_iter().enumerate() {
        if borrows[position] {
            instruction.op = Op::Borrow;
        }
        code.instructions.extend(aims.remove(&position));
        code.instructions.push(instruction);
    }
}
