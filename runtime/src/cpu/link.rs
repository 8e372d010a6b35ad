//! Bytecode to steps: picks a routine for each instruction, and resolves jumps.

use rustc_hash::FxHashMap;

use super::bytecode::{Bytecode, Instruction, Label, Op, Slot, Storage};
use super::control::{self, Ramp};
use super::function::Routines;
use super::machine::{InstructionSet, Operand, Run, Step};
use super::{arithmetic, cast, memory};
use crate::scalar::{Binary, Constant, Scalar};

/// Each step calls the next. Where the compiler does not turn that into a jump, this bounds the depth of the stack.
const LONGEST_CHAIN: usize = 48;

/// A kernel in the form that the lane interpreter runs.
pub struct Linked {
    pub(super) lanes: usize,
    pub(super) steps: Vec<Step>,
    pub(super) slot_count: usize,
    /// The slots that are filled before the first group runs.
    pub(super) presets: Vec<(u32, Preset)>,
    pub(super) checks: Vec<Check>,
    pub(super) scratch_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Preset {
    Bits(u64),
    Scalar(u32, Scalar),
    Buffer(u32),
    Scratch(usize),
}

/// What a failing check reports.
pub(super) struct Check {
    pub fault: u32,
    pub values: Vec<(Operand, Scalar)>,
}

impl Linked {
    /// # Panics
    /// If an instruction has operands of a type that it does not take.
    pub fn link(code: &Bytecode, set: InstructionSet) -> Self {
        let presets = code.registers.iter().zip(0..).filter_map(|(register, slot)| {
            let preset = match register.storage {
                Storage::Uniform => return None,
                Storage::Constant(constant) => Preset::Bits(slot_bits(constant)),
                Storage::Scalar(number) => Preset::Scalar(number, register.ty),
                Storage::Buffer(number) => Preset::Buffer(number),
                Storage::Varying { offset } | Storage::Local { offset } => Preset::Scratch(offset),
            };
            Some((slot, preset))
        });
        let program = Linked {
            lanes: code.lanes as usize,
            steps: Vec::with_capacity(code.instructions.len() + 1),
            // Absent operands name slot 0.
            slot_count: code.registers.len().max(1),
            presets: presets.collect(),
            checks: Vec::new(),
            scratch_bytes: code.scratch_bytes,
        };
        let mut reads = vec![0; code.registers.len()];
        code.instructions
            .iter()
            .flat_map(|instruction| &instruction.inputs)
            .for_each(|slot| reads[slot.0 as usize] += 1);
        Linker { code, set, reads, program, labels: FxHashMap::default(), jumps: Vec::new() }.link()
    }
}

/// A constant as it lies in a slot.
pub(super) fn slot_bits(constant: Constant) -> u64 {
    if constant.ty.is_signed() { constant.to_int() as u64 } else { constant.bits }
}

enum Target {
    Label(Label),
    Failure(u32),
}

struct Linker<'a> {
    code: &'a Bytecode,
    set: InstructionSet,
    reads: Vec<u32>,
    program: Linked,
    labels: FxHashMap<Label, usize>,
    jumps: Vec<(usize, Target)>,
}

impl Linker<'_> {
    fn link(mut self) -> Linked {
        let mut rest = &self.code.instructions[..];
        while let [instruction, ..] = rest {
            let taken = self.uniform_branch(rest).unwrap_or_else(|| {
                self.instruction(instruction);
                1
            });
            rest = &rest[taken..];
        }
        self.push(bare(control::end), None);
        for (from, target) in self.jumps {
            let steps = &mut self.program.steps;
            let to = match target {
                Target::Label(label) => self.labels[&label],
                Target::Failure(check) => {
                    steps.push(Step { extra: check, ..bare(control::fail) });
                    steps.len() - 1
                }
            };
            steps[from].extra = to.wrapping_sub(from) as u32;
        }
        self.program
    }

    fn push(&mut self, step: Step, target: Option<Target>) {
        let steps = &mut self.program.steps;
        if steps.len() % LONGEST_CHAIN == LONGEST_CHAIN - 1 {
            steps.push(bare(control::unwind));
        }
        self.jumps.extend(target.map(|target| (steps.len(), target)));
        steps.push(step);
    }

    fn operand(&self, slot: Slot) -> Operand {
        Operand::new(slot.0, self.code.varies(slot))
    }

    fn ty(&self, slot: Slot) -> Scalar {
        self.code.register(slot).ty
    }

    fn step(&self, run: Run, instruction: &Instruction) -> Step {
        let input = |number: usize| instruction.inputs.get(number).map_or(Operand(0), |&slot| self.operand(slot));
        let out = instruction.out.map_or(Operand(0), |slot| self.operand(slot));
        Step { run, out, inputs: std::array::from_fn(input), extra: input(4).0 }
    }

    /// Links a jump or a check on a uniform condition as one step, with the test and the negation that lead up to it.
    /// Gives the number of instructions taken.
    fn uniform_branch(&mut self, instructions: &[Instruction]) -> Option<usize> {
        let last = instructions.iter().take(3).position(|next| matches!(next.op, Op::JumpUnless(_) | Op::Check(_)))?;
        if self.code.varies(instructions[last].inputs[0]) {
            return None;
        }
        let (mut step, mut when) = (self.step(control::branch, &instructions[last]), 0);
        for position in (0..last).rev() {
            let (this, condition) = (&instructions[position], instructions[position + 1].inputs[0]);
            if this.out != Some(condition) || self.reads[condition.0 as usize] != 1 {
                return None;
            }
            let Op::Binary(op) = this.op else { return None };
            let truth = Storage::Constant(Constant::from_int(Scalar::Bool, 1));
            if op == Binary::Xor && self.code.register(this.inputs[1]).storage == truth {
                (step, when) = (self.step(control::branch, this), when ^ 1);
            } else if position == 0 {
                step = self.step(self.routines(this)?.branch?, this);
            } else {
                return None;
            }
        }
        step.inputs[2] = Operand(when);
        let target = match instructions[last].op {
            Op::JumpUnless(label) => Target::Label(label),
            _ => Target::Failure(self.check(&instructions[last])),
        };
        self.push(step, Some(target));
        Some(last + 1)
    }

    fn check(&mut self, instruction: &Instruction) -> u32 {
        let Op::Check(fault) = instruction.op else { unreachable!("{instruction:?} is no check") };
        let values = instruction.inputs[1..].iter().map(|&slot| (self.operand(slot), self.ty(slot))).collect();
        self.program.checks.push(Check { fault, values });
        self.program.checks.len() as u32 - 1
    }

    /// A new slot that keeps the address of a register's own lanes.
    fn home(&mut self, slot: Slot) -> u32 {
        let Storage::Varying { offset } = self.code.register(slot).storage else { unreachable!("{slot:?} is uniform") };
        let home = self.program.slot_count as u32;
        self.program.slot_count += 1;
        self.program.presets.push((home, Preset::Scratch(offset)));
        home
    }

    fn instruction(&mut self, instruction: &Instruction) {
        if let Op::Label(label) = instruction.op {
            self.labels.insert(label, self.program.steps.len());
            return;
        }
        let Some(run) = self.run(instruction) else {
            let types: Vec<_> = instruction.inputs.iter().map(|&slot| self.ty(slot)).collect();
            panic!("{instruction:?} does not take {types:?}");
        };
        let mut step = self.step(run, instruction);
        match (instruction.op, instruction.out) {
            (Op::Borrow | Op::Aim, Some(out)) => step.extra = self.home(out),
            (Op::CopyTail, Some(out)) => step.extra = self.ty(out).bytes() as u32,
            (Op::Check(_), _) => step.extra = self.check(instruction),
            _ => {}
        }
        self.push(step, instruction.op.target().map(Target::Label));
    }

    fn routines(&self, instruction: &Instruction) -> Option<Routines> {
        let (set, from, to) = (self.set, self.ty(*instruction.inputs.first()?), self.ty(instruction.out?));
        match instruction.op {
            Op::Copy => Some(arithmetic::copy(set, to)),
            Op::Select => Some(arithmetic::select(set, to)),
            Op::Unary(op) => arithmetic::unary(set, op, from),
            Op::Binary(op) => arithmetic::binary(set, op, from),
            Op::Combine(monoid) => arithmetic::binary(set, monoid.binary(), from),
            Op::MulAdd(signs) => arithmetic::mul_add(set, signs, from),
            Op::Cast => cast::cast(set, from, to),
            _ => None,
        }
    }

    fn run(&self, instruction: &Instruction) -> Option<Run> {
        let (code, set, inputs) = (self.code, self.set, &instruction.inputs);
        let ty = |number: usize| self.ty(inputs[number]);
        Some(match instruction.op {
            Op::Copy | Op::Select | Op::Unary(_) | Op::Binary(_) | Op::MulAdd(_) | Op::Cast => {
                let routines = self.routines(instruction)?;
                if code.varies(instruction.out?) { routines.varying } else { routines.uniform }
            }
            Op::Combine(_) => self.routines(instruction)?.combine?,
            Op::Ramp if self.ty(instruction.out?) == Scalar::I32 => set.vector::<Ramp<i32>>(),
            Op::Ramp => set.vector::<Ramp<i64>>(),
            Op::Group => control::group,
            Op::Read => memory::read(ty(0)),
            Op::Write => memory::write(ty(0)),
            Op::Load => memory::load(set, ty(0), code.integer(inputs[2]), code.varies(inputs[3])),
            Op::Borrow => memory::borrow(set, ty(0)),
            Op::Aim => memory::aim(ty(0)),
            Op::Store => memory::store(set, ty(0), code.integer(inputs[2]), code.varies(inputs[4])),
            Op::Gather => memory::gather(ty(0), ty(1)),
            Op::Scatter => memory::scatter(ty(0), ty(1)),
            Op::Accumulate(monoid) => memory::accumulate(monoid, ty(0))?,
            Op::Jump(_) => control::always,
            Op::JumpUnless(_) => control::unless_any,
            Op::Next(_) => control::next,
            Op::Repeat(_) => control::repeat,
            Op::Turn(_) => control::turn,
            Op::JumpIfWhole(_) => control::if_whole,
            Op::CopyTail => control::copy_tail,
            Op::EndTurns => control::end_turns,
            Op::Check(_) => control::check_lanes,
            Op::Label(_) => return None,
        })
    }
}

fn bare(run: Run) -> Step {
    Step { run, out: Operand(0), inputs: [Operand(0); 4], extra: 0 }
}
