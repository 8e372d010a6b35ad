//! Statements as instructions.

use rustc_hash::FxHashMap;
use shimmer_runtime::scalar::{Monoid, Scalar};

use super::memory::{Arrays, Ramp};
use super::text::{BIT, Element, Function, I32, I64, Label, Type, Value, list};
use super::width::{Stretch, stretches};
use super::{ENTRY_SYMBOL, Module, Processor};
use crate::codegen::variance::Variance;
use crate::kernel::{Block, Expr, Kernel, Reg, Stmt};

/// A loop that is known to take no more turns than this does not look whether the run was stopped.
const FEW_TURNS: i64 = 4096;
const POINTER: Type = Type { element: Element::Pointer, width: 1 };

/// The fields of `shimmer_runtime::cpu::native::Frame`.
#[derive(Clone, Copy)]
enum Field {
    Buffers,
    Scalars,
    Scratch,
    IsStopped,
    LowestFailedGroup,
    Fault,
}

/// The lanes of the enclosing `Across` that run at once.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub width: u32,
    /// The index of the first, and its number in the group, both as `i64`.
    pub first: Value,
    pub offset: Value,
    /// Whether they are more than registers hold, for the sake of memory.
    pub is_widened: bool,
}

#[derive(Clone, Copy)]
enum Home {
    Value(Value),
    /// A variable, and the mask under which it was defined. Other lanes never read it.
    Slot(Value, Type, Option<Value>),
    /// A variable that outlives an `Across`, with an element for each lane of the group.
    EachLane(Value),
}

pub struct Writer<'a> {
    pub kernel: &'a Kernel,
    pub code: &'a Function,
    pub variance: Variance,
    pub arrays: Arrays,
    pub lanes: Option<Lanes>,
    /// The lanes that run the current statement, unless all do.
    pub mask: Option<Value>,
    /// Whether the statement is in a loop whose lanes were widened to stream through memory.
    pub is_streaming: bool,
    pub ramps: FxHashMap<Reg, Ramp>,
    /// Whether each register comes from memory, so that its lanes are unlikely to be in order.
    pub is_loaded: Vec<bool>,
    homes: Vec<Option<Home>>,
    frame: Value,
    group: Value,
    /// Where the kernel returns without a failure.
    exit: Label,
}

pub fn write(kernel: &Kernel, processor: Processor) -> Module {
    let code = Function::new(processor);
    let (frame, group, scratch) = (code.name(POINTER), code.name(I64.times(1)), code.name(POINTER));
    let buffers: Vec<Value> = kernel.buffers.iter().map(|_| code.name(POINTER)).collect();
    let (variance, registers) = (Variance::of(kernel), kernel.registers.len());
    let mut writer = Writer {
        kernel,
        code: &code,
        arrays: Arrays::new(kernel, buffers.clone(), scratch),
        variance,
        lanes: None,
        mask: None,
        is_streaming: false,
        ramps: FxHashMap::default(),
        is_loaded: vec![false; registers],
        homes: vec![None; registers],
        frame,
        group,
        exit: code.label(),
    };
    writer.block(&kernel.body);
    code.jump(writer.exit);
    code.place(writer.exit);
    code.line(format_args!("ret i32 0"));
    let scratch_bytes = writer.arrays.scratch_bytes;

    // Only parameters can be said not to overlap, so the entry hands the arrays to a function that is inlined there.
    let arrays = list([scratch].iter().chain(&buffers).map(|array| format!("ptr noalias {array:#}")));
    let (body, declarations) = code.finish();
    let text = format!(
        "define internal i32 @group({frame}, {group}, {arrays}) alwaysinline #0 {{\n{body}}}\n\n{}\n{declarations}\n\
         attributes #0 = {{ nounwind \"min-legal-vector-width\"=\"512\" \"prefer-vector-width\"=\"512\" }}\n",
        entry(buffers.len(), processor)
    );
    Module { text, scratch_bytes }
}

fn entry(buffers: usize, processor: Processor) -> String {
    let code = Function::new(processor);
    let (frame, group) = (code.name(POINTER), code.name(I64.times(1)));
    let nth = |start: Value, number: usize| code.load(POINTER, code.address(start, I64, Value::int(number as i64)));
    let (all, scratch) = (nth(frame, Field::Buffers as usize), nth(frame, Field::Scratch as usize));
    let arguments = list([frame, group, scratch].into_iter().chain((0..buffers).map(|number| nth(all, number))));
    let failed = code.define(I32.times(1), format_args!("call i32 @group({arguments})"));
    code.line(format_args!("ret {failed}"));
    format!("define i32 @{ENTRY_SYMBOL}({frame}, {group}) #0 {{\n{}}}\n", code.finish().0)
}

impl Writer<'_> {
    pub fn width(&self) -> u32 {
        self.lanes.map_or(1, |lanes| lanes.width)
    }

    fn field(&self, field: Field) -> Value {
        self.code.address(self.frame, I64, Value::int(field as i64))
    }

    fn element(&self, register: Reg) -> Element {
        Element::of(self.kernel.type_of(register))
    }

    fn home(&self, register: Reg) -> Home {
        self.homes[register.0 as usize].unwrap_or_else(|| panic!("{register:?} is read before it is defined"))
    }

    pub fn bind(&mut self, register: Reg, value: Value) {
        self.homes[register.0 as usize] = Some(Home::Value(value));
    }

    fn own_lanes(&self, array: Value, element: Element) -> Value {
        self.lanes.map_or(array, |lanes| self.code.address(array, element, lanes.offset))
    }

    pub fn value(&self, register: Reg) -> Value {
        let element = self.element(register);
        match self.home(register) {
            Home::Value(value) => value,
            Home::Slot(address, ty, _) => self.code.load(ty, address),
            Home::EachLane(array) => self.code.load(element.times(self.width()), self.own_lanes(array, element)),
        }
    }

    fn set(&mut self, variable: Reg, value: Value) {
        let (address, width, own_mask) = match self.home(variable) {
            Home::Slot(address, ty, mask) => (address, ty.width, mask),
            Home::EachLane(array) => (
                self.own_lanes(array, value.ty.element),
                self.lanes.map_or(self.kernel.lanes, |lanes| lanes.width),
                None,
            ),
            Home::Value(_) => unreachable!("only a variable is set"),
        };
        let mask = self.mask.filter(|&mask| width > 1 && Some(mask) != own_mask);
        let value = mask.map_or(value, |mask| self.code.select(mask, value, self.value(variable)));
        self.code.store(self.code.spread(value, width), address);
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn masked(&mut self, mask: Value, block: &Block) {
        let outer = self.mask.replace(mask);
        self.block(block);
        self.mask = outer;
    }

    /// The lanes of the current mask on which the condition holds.
    pub fn narrow(&self, condition: Value) -> Value {
        self.mask.map_or(condition, |mask| self.code.op("and", mask, condition))
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            &Stmt::Let(register, expr) => {
                self.is_loaded[register.0 as usize] =
                    expr.operands().iter().any(|read| self.is_loaded[read.0 as usize]);
                self.follow_ramp(register, expr);
                self.bind(register, self.expr(register, expr));
            }
            &Stmt::Var(variable, first) => {
                let (element, varies) = (self.element(variable), self.variance.varies(variable));
                let ty = element.times(if varies { self.width() } else { 1 });
                self.homes[variable.0 as usize] = Some(match self.lanes {
                    None if varies => {
                        Home::EachLane(self.arrays.reserve(self.code, element, self.kernel.lanes as usize))
                    }
                    _ => Home::Slot(self.code.allocate(ty, 1), ty, self.mask),
                });
                self.is_loaded[variable.0 as usize] = true;
                self.set(variable, self.value(first));
            }
            &Stmt::Set(variable, value) => self.set(variable, self.value(value)),
            Stmt::Load(registers, place) => {
                for (&register, further) in registers.iter().zip(0..) {
                    let value = self.load(place, further);
                    self.is_loaded[register.0 as usize] = value.varies();
                    self.bind(register, value);
                }
            }
            Stmt::Store(place, values) => {
                values.iter().zip(0..).for_each(|(&value, further)| self.store(place, further, self.value(value)));
            }
            Stmt::Accumulate(monoid, place, value) => self.accumulate(*monoid, place, self.value(*value)),
            Stmt::If { condition, then, otherwise } => self.branch(self.value(*condition), then, otherwise),
            Stmt::For { index, count, body } => {
                let is_wide = self.lanes.is_some_and(|lanes| lanes.is_widened);
                let outer = std::mem::replace(&mut self.is_streaming, is_wide);
                self.count(*index, self.value(*count), |this| this.block(body));
                self.is_streaming = outer;
            }
            Stmt::While { head, condition, body, .. } => self.repeat(head, *condition, body),
            Stmt::Across { index, turn, count, body } => self.across(*index, *turn, self.value(*count), body),
            &Stmt::Combine(register, monoid, value) => self.bind(register, self.combine(monoid, value)),
            Stmt::Barrier => {}
            Stmt::Fail { ok, fault, values } => self.check(self.value(*ok), *fault, values),
        }
    }

    fn expr(&self, register: Reg, expr: Expr) -> Value {
        let (code, ty, element) = (self.code, self.kernel.type_of(register), self.element(register));
        match expr {
            Expr::Constant(constant) => Value::of(constant),
            Expr::Scalar(number) => {
                let address =
                    code.address(code.load(POINTER, self.field(Field::Scalars)), I64, Value::int(number.into()));
                let bits = code.resize(code.load(I64.times(1), address), Element::Int(element.bits()), false);
                code.convert("bitcast", bits, element)
            }
            Expr::Group => code.resize(self.group, element, true),
            Expr::Room(local) => element.times(1).constant(self.kernel.locals[local as usize].len.into()),
            Expr::Copy(a) => self.value(a),
            Expr::Unary(op, a) => code.unary(op, ty, self.value(a)),
            Expr::Binary(op, a, b) => code.binary(op, self.kernel.type_of(a), self.value(a), self.value(b)),
            Expr::Cast(a) => code.cast(self.value(a), self.kernel.type_of(a), ty),
            Expr::Select(condition, a, b) => code.select(self.value(condition), self.value(a), self.value(b)),
        }
    }

    fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block) {
        let code = self.code;
        for (block, is_then) in [(then, true), (otherwise, false)].into_iter().filter(|(block, _)| !block.is_empty()) {
            let (holds, end) = (if is_then { condition } else { code.not(condition) }, code.label());
            if holds.varies() {
                let taken = self.narrow(holds);
                code.unless(code.any(taken), end);
                self.masked(taken, block);
            } else {
                code.unless(holds, end);
                self.block(block);
            }
            code.jump(end);
            code.place(end);
        }
    }

    /// A loop in which `turn` is given the label after it, and says whether to look if the run was stopped.
    fn endless(&mut self, turn: impl FnOnce(&mut Self, Label) -> bool) {
        let (code, top, end) = (self.code, self.code.label(), self.code.label());
        code.jump(top);
        code.place(top);
        if turn(self, end) {
            let is_stopped = self.watch(Field::IsStopped, Element::Int(8));
            code.unless(code.compare("eq", is_stopped, is_stopped.like(0)), self.exit);
        }
        code.jump(top);
        code.place(end);
    }

    /// What another thread may set at any time.
    fn watch(&self, field: Field, element: Element) -> Value {
        let (address, ty) = (self.code.load(POINTER, self.field(field)), element.times(1));
        self.code
            .define(ty, format_args!("load atomic volatile {ty}, {address} unordered, align {}", element.bits() / 8))
    }

    /// The index is the same on all lanes, even if the count is not.
    fn count(&mut self, index: Reg, count: Value, body: impl FnOnce(&mut Self)) {
        let (code, ty) = (self.code, count.ty.element.times(1));
        let counter = code.allocate(ty, 1);
        code.store(ty.constant(0), counter);
        self.endless(|this, end| {
            let (turn, outer) = (code.load(ty, counter), this.mask);
            let mut goes_on = code.compare("slt", turn, count);
            if goes_on.varies() {
                goes_on = this.narrow(goes_on);
                this.mask = Some(goes_on);
            }
            code.unless(code.any(goes_on), end);
            this.bind(index, turn);
            body(this);
            this.mask = outer;
            code.store(code.op("add nuw nsw", turn, turn.like(1)), counter);
            count.known().is_none_or(|count| count > FEW_TURNS)
        });
    }

    fn repeat(&mut self, head: &Block, condition: Reg, body: &Block) {
        let (code, ty) = (self.code, BIT.times(self.width()));
        let live = (self.variance.varies(condition) && ty.width > 1).then(|| code.allocate(ty, 1));
        live.inspect(|&live| code.store(self.mask.unwrap_or(ty.constant(1)), live));
        self.endless(|this, end| {
            if let Some(live) = live {
                let before = code.load(ty, live);
                this.masked(before, head);
                let after = code.op("and", before, this.value(condition));
                code.store(after, live);
                code.unless(code.any(after), end);
                this.masked(after, body);
            } else {
                this.block(head);
                code.unless(this.value(condition), end);
                this.block(body);
            }
            code.unless(code.compare("ult", this.group, this.watch(Field::LowestFailedGroup, I64)), this.exit);
            true
        });
    }

    fn across(&mut self, index: Reg, turn: Reg, count: Value, body: &Block) {
        let (code, all) = (self.code, Value::int(self.kernel.lanes.into()));
        if self.kernel.lanes == 1 {
            return self.count(index, count, |this| {
                this.bind(turn, this.value(index));
                let first = code.resize(this.value(index), I64, true);
                this.lanes = Some(Lanes { width: 1, first, offset: Value::int(0), is_widened: false });
                this.block(body);
                this.lanes = None;
            });
        }
        let (element, count, next) = (count.ty.element, code.resize(count, I64, true), code.allocate(I64.times(1), 1));
        let known = count.known().map(|count| count.max(0) as u64);
        code.store(Value::int(0), next);
        for Stretch { width, is_masked, is_widened } in stretches(self.kernel, code.processor, body, known) {
            self.endless(|this, end| {
                let first = code.load(I64.times(1), next);
                let after = code.op("add nuw nsw", first, Value::int(width.into()));
                code.unless(
                    if is_masked { code.compare("slt", first, count) } else { code.compare("sle", after, count) },
                    end,
                );
                let left = code.resize(
                    code.intrinsic("smin", &[code.op("sub", count, first), Value::int(width.into())]),
                    I32,
                    true,
                );
                this.mask = is_masked.then(|| code.compare("slt", Value::steps(I32.times(width), 1), left));
                this.lanes = Some(Lanes { width, first, offset: code.op("urem", first, all), is_widened });
                this.bind(
                    index,
                    code.op("add", code.resize(first, element, true), Value::steps(element.times(width), 1)),
                );
                this.bind(turn, code.resize(code.op("udiv", first, all), element, true));
                this.ramps.insert(index, Ramp { start: first, step: 1 });
                this.block(body);
                code.store(after, next);
                false
            });
        }
        (self.lanes, self.mask) = (None, None);
        self.ramps.clear();
    }

    /// The upper half of the lanes joins the lower, until one is left.
    fn combine(&self, monoid: Monoid, register: Reg) -> Value {
        const PART: u32 = 16;
        let (code, ty, element) = (self.code, self.kernel.type_of(register), self.element(register));
        if self.kernel.lanes == 1 {
            return self.value(register);
        }
        let part = |number: u32| match self.home(register) {
            Home::EachLane(array) => {
                code.load(element.times(PART), code.address(array, element, Value::int((number * PART).into())))
            }
            _ => code.spread(self.value(register), PART),
        };
        let join = |a: Value, b: Value| match (monoid, ty) {
            (Monoid::Add, Scalar::F32 | Scalar::F64) => code.op("fadd", a, b),
            _ => code.binary(monoid.binary(), ty, a, b),
        };
        let mut parts: Vec<Value> = (0..self.kernel.lanes / PART).map(part).collect();
        while parts.len() > 1 {
            let upper = parts.split_off(parts.len().div_ceil(2));
            parts.iter_mut().zip(upper).for_each(|(lower, upper)| *lower = join(*lower, upper));
        }
        let two = [8, 4, 2]
            .into_iter()
            .fold(parts[0], |all, half| join(code.shuffle(all, all, 0..half), code.shuffle(all, all, half..2 * half)));
        join(code.lane(two, Value::int(0)), code.lane(two, Value::int(1)))
    }

    /// The group ends at the first lane that fails.
    fn check(&self, ok: Value, fault: u32, values: &[Reg]) {
        let code = self.code;
        let fails = self.narrow(code.spread(code.not(ok), self.width()));
        code.rarely(code.any(fails), || {
            let lane = if fails.varies() { code.first_lane(fails) } else { Value::int(0) };
            let values =
                values.iter().map(|&value| code.resize(code.bits(code.lane(self.value(value), lane)), I64, false));
            let fields = [Value::int(fault.into())].into_iter().chain(values).chain([Value::int(0); 3]).take(4);
            for (value, number) in fields.zip(0..) {
                code.store(value, code.address(self.field(Field::Fault), I64, Value::int(number)));
            }
            code.line(format_args!("ret i32 1"));
            code.place(code.label());
        });
    }
}
