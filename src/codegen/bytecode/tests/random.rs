//! Random kernels, against a reading of the kernel form that runs one lane at a time. This is what tests the masks and
//! the rewrites in combination.

use shimmer_runtime::scalar::Binary::*;
use shimmer_runtime::scalar::Scalar::*;

use super::operations::integer_binary;
use super::*;

const LEN: i64 = 112;
const PRIVATE_LEN: i64 = 8;

struct Generator {
    state: u64,
    ty: Scalar,
    input: Memory,
    outputs: [Memory; 2],
    private: Memory,
    totals: Memory,
    values: Vec<Reg>,
    variables: Vec<Reg>,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Mostly a recent one, as in real kernels.
    fn value(&mut self) -> Reg {
        let reach = self.pick(&[1, 3, usize::MAX]).min(self.values.len());
        let back = self.below(reach);
        self.values[self.values.len() - 1 - back]
    }

    fn variable(&mut self) -> Reg {
        let number = self.below(self.variables.len());
        self.variables[number]
    }

    fn masked(&mut self, k: &mut Sketch, mask: i64) -> Reg {
        let value = self.value();
        k.with(And, value, mask)
    }

    fn condition(&mut self, k: &mut Sketch) -> Reg {
        let (a, b) = (self.masked(k, 7), self.value());
        let test = if self.below(2) == 0 { k.with(self.pick(&[Lt, Ne, Eq]), a, 4) } else { k.binary(Lt, a, b) };
        if self.below(3) == 0 { k.unary(Unary::Not, test) } else { test }
    }

    /// A place that no other lane writes.
    fn own_place(&mut self, k: &mut Sketch, index: Reg, turn: Reg) -> Place {
        match self.below(7) {
            0 => at(self.private, turn, 0),
            1 => at(self.private, self.masked(k, PRIVATE_LEN - 1), 0),
            2 => at(self.private, k.number(self.ty, self.pick(&[0, 1])), 0),
            3 => at(self.outputs[0], k.with(Xor, index, 0), 0),
            4 => at(self.outputs[1], k.with(Mul, index, -1), 2),
            _ => at(self.pick(&self.outputs.clone()), k.number(self.ty, 0), 1),
        }
    }

    fn block(&mut self, k: &mut Sketch, index: Reg, turn: Reg, depth: u32) {
        let scope = (self.values.len(), self.variables.len());
        for _ in 0..2 + self.below(12) {
            let (a, b, variable) = (self.value(), self.value(), self.variable());
            let value = match self.below(if depth < 3 { 18 } else { 15 }) {
                0..=2 => k.binary(self.pick(&[Add, Sub, Mul, Xor, Min, Mod]), a, b),
                3 => k.with(self.pick(&[Add, Mul, Div]), a, self.pick(&[-3, 1, 4])),
                4 => k.value(self.ty, Expr::Copy(variable)),
                5 => {
                    let condition = self.condition(k);
                    k.value(self.ty, Expr::Select(condition, a, b))
                }
                6 => {
                    self.variables.push(k.variable(a));
                    self.variables[self.variables.len() - 1]
                }
                7 => {
                    let base = self.masked(k, 15);
                    k.load(at(self.input, base, self.pick(&[0, 1, 1, 3])))
                }
                8 | 9 => {
                    let place = self.own_place(k, index, turn);
                    k.load(place)
                }
                kind => {
                    self.effect(k, kind, index, turn, depth);
                    continue;
                }
            };
            self.values.push(value);
        }
        self.values.truncate(scope.0);
        self.variables.truncate(scope.1);
    }

    fn effect(&mut self, k: &mut Sketch, kind: usize, index: Reg, turn: Reg, depth: u32) {
        let (value, variable) = (self.value(), self.variable());
        match kind {
            10 => k.push(Stmt::Set(variable, value)),
            11 => k.update(variable, Add, value),
            12 | 13 => {
                let place = self.own_place(k, index, turn);
                k.store(place, value);
            }
            14 => {
                let base = self.masked(k, 7);
                k.push(Stmt::Accumulate(Monoid::Add, at(self.totals, base, self.pick(&[0, 1])), value));
            }
            15 => {
                let condition = self.condition(k);
                let [then, otherwise] = [(); 2].map(|()| k.block(|k| self.block(k, index, turn, depth + 1)).0);
                k.push(Stmt::If { condition, then, otherwise });
            }
            16 => {
                let count = self.masked(k, 3);
                let count = k.variable(count);
                k.count(count, |k, step| {
                    self.values.push(step);
                    k.push(Stmt::Set(count, step));
                    self.block(k, index, turn, depth + 1);
                    self.values.pop();
                });
            }
            _ => {
                let (turns, one) = (self.masked(k, 3), k.number(self.ty, 1));
                let left = k.variable(turns);
                let (head, condition) = k.block(|k| {
                    k.update(variable, Add, left);
                    k.update(left, Sub, one);
                    k.with(Ne, left, -1)
                });
                let (body, ()) = k.block(|k| self.block(k, index, turn, depth + 1));
                k.push(Stmt::While { head, condition, body, is_brief: false });
            }
        }
    }
}

fn generate(seed: u64) -> Sketch {
    let (mut k, ty) = (Sketch::new([1, 16, 32, 48, 128][seed as usize % 5]), [I32, I64][seed as usize % 2]);
    let input = k.input(ty, (0..3 * LEN + 16).map(|i| i * i % 101 - 30));
    let (outputs, totals) = ([k.output(ty, LEN, 5), k.output(ty, LEN, -9)], k.output(ty, LEN + 8, 0));
    let (results, private) = (k.output(ty, 3, 0), k.local(ty, LEN as u32, false));
    let values = vec![k.number(ty, 3), k.passed(ty, -5), k.passed(ty, 6)];
    let variables: Vec<Reg> = values.iter().map(|&value| k.variable(value)).collect();
    let mut generator = Generator { state: seed, ty, input, outputs, private, totals, values, variables };
    generator.values.extend(&generator.variables);

    let all = k.number(ty, LEN);
    k.count(all, |k, element| k.store(at(private, element, 0), element));
    for _ in 0..2 {
        let count = generator.pick(&[0, 7, 64, 77, LEN]);
        let count = if generator.below(2) == 0 { k.number(ty, count) } else { k.passed(ty, count) };
        k.across(count, |k, index, turn| {
            generator.values.extend([turn, index]);
            generator.block(k, index, turn, 0);
            generator.values.truncate(generator.values.len() - 2);
        });
    }
    for (&variable, position) in generator.variables.iter().zip(0..) {
        let (total, position) = (k.combine(Monoid::Add, variable), k.number(ty, position));
        k.store(at(results, position, 0), total);
    }
    k
}

#[derive(Clone)]
struct Lane {
    registers: Vec<Constant>,
    private: Vec<Constant>,
    index: i128,
}

struct Reference<'a> {
    sketch: &'a Sketch,
    buffers: Vec<Vec<Constant>>,
}

impl Reference<'_> {
    fn run(sketch: &Sketch) -> Vec<Vec<Constant>> {
        let (kernel, zero) = (&sketch.kernel, Constant::from_int(I32, 0));
        let lane = Lane { registers: vec![zero; kernel.registers.len()], private: vec![zero; LEN as usize], index: 0 };
        let mut lanes = vec![lane; kernel.lanes as usize];
        let mut reference = Reference { sketch, buffers: sketch.contents.clone() };
        for statement in &kernel.body {
            match statement {
                Stmt::Across { index, turn, count, body } => {
                    let (count, width) = (lanes[0].registers[count.0 as usize], i128::from(kernel.lanes));
                    for position in 0..count.to_int() {
                        let lane = &mut lanes[(position % width) as usize];
                        lane.index = position;
                        lane.registers[index.0 as usize] = Constant::from_int(count.ty, position);
                        lane.registers[turn.0 as usize] = Constant::from_int(count.ty, position / width);
                        reference.block(lane, body);
                    }
                }
                Stmt::Combine(result, monoid, value) => {
                    let values = lanes.iter().map(|lane| lane.registers[value.0 as usize]);
                    let total = values.reduce(|a, b| integer_binary(monoid.binary(), a, b)).unwrap();
                    lanes.iter_mut().for_each(|lane| lane.registers[result.0 as usize] = total);
                }
                _ => lanes.iter_mut().for_each(|lane| reference.statement(lane, statement)),
            }
        }
        reference.buffers
    }

    fn block(&mut self, lane: &mut Lane, block: &Block) {
        block.iter().for_each(|statement| self.statement(lane, statement));
    }

    fn element<'a>(&'a mut self, lane: &'a mut Lane, place: &Place) -> &'a mut Constant {
        let position =
            (lane.registers[place.base.0 as usize].to_int() + i128::from(place.stride) * lane.index) as usize;
        match place.memory {
            Memory::Buffer(buffer) => &mut self.buffers[buffer as usize][position],
            Memory::Local(_) => &mut lane.private[position],
        }
    }

    fn statement(&mut self, lane: &mut Lane, statement: &Stmt) {
        let operands: Vec<Constant> =
            statement.operands().iter().map(|operand| lane.registers[operand.0 as usize]).collect();
        match statement {
            Stmt::Let(register, expr) => {
                let ty = self.sketch.kernel.type_of(*register);
                lane.registers[register.0 as usize] = match *expr {
                    Expr::Constant(constant) => constant,
                    Expr::Scalar(number) => Constant { ty, bits: self.sketch.scalars[number as usize] },
                    Expr::Copy(_) => operands[0],
                    Expr::Unary(Unary::Not, _) => Constant { ty, bits: 1 - operands[0].bits },
                    Expr::Binary(op, ..) => integer_binary(op, operands[0], operands[1]),
                    Expr::Select(..) => operands[2 - operands[0].bits as usize],
                    _ => unreachable!("{expr:?} is never generated"),
                };
            }
            Stmt::Var(variable, _) | Stmt::Set(variable, _) => lane.registers[variable.0 as usize] = operands[0],
            Stmt::Load(registers, place) => lane.registers[registers[0].0 as usize] = *self.element(lane, place),
            Stmt::Store(place, _) => *self.element(lane, place) = operands[1],
            Stmt::Accumulate(monoid, place, _) => {
                let element = self.element(lane, place);
                *element = integer_binary(monoid.binary(), *element, operands[1]);
            }
            Stmt::If { then, otherwise, .. } => self.block(lane, if operands[0].bits != 0 { then } else { otherwise }),
            Stmt::For { index, body, .. } => {
                for step in 0..operands[0].to_int() {
                    lane.registers[index.0 as usize] = Constant::from_int(operands[0].ty, step);
                    self.block(lane, body);
                }
            }
            Stmt::While { head, condition, body, .. } => {
                self.block(lane, head);
                while lane.registers[condition.0 as usize].bits != 0 {
                    self.block(lane, body);
                    self.block(lane, head);
                }
            }
            _ => unreachable!("{statement:?} is never generated here"),
        }
    }
}

#[test]
fn random_kernels_agree_with_running_each_lane_alone() {
    for seed in 0..600 {
        let sketch = generate(seed);
        let expected = Reference::run(&sketch);
        // Compiling takes long, so the JIT gets only some of the kernels.
        for set in Engine::available().filter(|engine| matches!(engine, Engine::Interpreter(_)) || seed % 7 == 0) {
            assert!(sketch.run_on(set, 1).unwrap() == expected, "seed {seed} on {set:?}: {:?}", sketch.kernel);
        }
    }
}
