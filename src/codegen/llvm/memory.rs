//! Loads, stores and accumulations, each in the cheapest form that its addresses allow.

use rustc_hash::FxHashMap;
use shimmer_runtime::scalar::{Binary, Monoid, Scalar};

use super::control::Writer;
use super::text::{BIT, Element, Function, I32, I64, Type, Value, list};
use crate::kernel::{Expr, Kernel, Memory, Place, Reg, Stmt, walk};

/// Elements up to this far apart are moved as one run, with those between them.
const NEAR: i64 = 4;
/// A private array with no more elements than this may become registers.
const SHORT: u32 = 16;
const TURNS_AHEAD: i64 = 6;
const CACHE_LINE_BITS: u32 = 512;

/// The value `start + step × lane`, wherever a lane runs. `start` is an `i64`.
#[derive(Clone, Copy)]
pub struct Ramp {
    pub start: Value,
    pub step: i64,
}

/// The offsets that the lanes touch.
#[derive(Clone, Copy)]
enum Offsets {
    Spaced(Ramp),
    /// With whether they may well turn out to be neighbours.
    Scattered(Value, bool),
}

/// Where the kernel's arrays lie.
pub struct Arrays {
    buffers: Vec<Value>,
    scratch: Value,
    pub scratch_bytes: usize,
    /// For each local array, whether one `Across` alone uses it. It then needs a copy only for the lanes that run at once.
    is_confined: Vec<bool>,
    on_stack: FxHashMap<u32, Value>,
    offsets: FxHashMap<u32, usize>,
}

fn place_of(statement: &Stmt) -> Option<&Place> {
    if let Stmt::Load(_, place) | Stmt::Store(place, _) | Stmt::Accumulate(_, place, _) = statement {
        Some(place)
    } else {
        None
    }
}

impl Arrays {
    pub fn new(kernel: &Kernel, buffers: Vec<Value>, scratch: Value) -> Self {
        let uses = |block: &Vec<Stmt>| {
            let mut uses = vec![0; kernel.locals.len()];
            walk(block, &mut |statement| {
                if let Some(&Place { memory: Memory::Local(local), .. }) = place_of(statement) {
                    uses[local as usize] += 1;
                }
            });
            uses
        };
        let (all, mut is_confined) = (uses(&kernel.body), vec![false; kernel.locals.len()]);
        walk(&kernel.body, &mut |statement| {
            if let Stmt::Across { body, .. } = statement {
                uses(body).iter().zip(&all).zip(&mut is_confined).for_each(|((own, all), is)| *is |= own == all);
            }
        });
        Arrays {
            buffers,
            scratch,
            scratch_bytes: 0,
            is_confined,
            on_stack: FxHashMap::default(),
            offsets: FxHashMap::default(),
        }
    }

    fn take(&mut self, element: Element, count: usize) -> usize {
        let start = self.scratch_bytes;
        self.scratch_bytes += (count * element.stored().bits() as usize / 8).next_multiple_of(64);
        start
    }

    pub fn reserve(&mut self, code: &Function, element: Element, count: usize) -> Value {
        let offset = self.take(element, count);
        code.address(self.scratch, Element::Int(8), Value::int(offset as i64))
    }

    fn local(&mut self, code: &Function, local: u32, element: Element, len: u32, copies: u32) -> Value {
        if len <= SHORT && (copies == 1 || self.is_confined[local as usize]) {
            return *self.on_stack.entry(local).or_insert_with(|| code.allocate(element.times(copies), len.max(1)));
        }
        let offset = self
            .offsets
            .get(&local)
            .copied()
            .unwrap_or_else(|| self.take(element, len.max(1) as usize * copies as usize));
        self.offsets.insert(local, offset);
        code.address(self.scratch, Element::Int(8), Value::int(offset as i64))
    }
}

impl Function {
    /// The first lane of a mask that has one.
    pub fn first_lane(&self, mask: Value) -> Value {
        let bits = self.packed(mask);
        let name = format!("llvm.cttz.{}", bits.ty.suffix());
        let lane = self.call(Some(bits.ty), &name, &[bits, BIT.times(1).constant(0)]).expect("it has a result");
        self.resize(lane, I64, false)
    }

    fn offset(&self, start: Value, by: Value, times: i64) -> Value {
        self.op("add", start, self.op("mul", by, Value::int(times)))
    }

    /// `address` is one pointer for neighbours, or a vector of them.
    fn masked_load(&self, ty: Type, address: Value, mask: Value) -> Value {
        let (stored, kind) = (ty.element.stored().times(ty.width), if address.varies() { "gather" } else { "load" });
        let name = format!("llvm.masked.{kind}.{}.{}", stored.suffix(), address.ty.suffix());
        let alignment = I32.times(1).constant((stored.element.bits() / 8).into());
        let value = self.call(Some(stored), &name, &[address, alignment, mask, stored.constant(0)]);
        self.loaded(value.expect("it has a result"), ty.element)
    }

    /// Without AVX-512, LLVM would branch on each lane. Here one that does not run reads what the first that does reads.
    fn gather(&self, ty: Type, memory: Value, offsets: Value, mask: Option<Value>) -> Value {
        if self.processor.vector_bytes == 64 {
            let mask = mask.unwrap_or(BIT.times(ty.width).constant(1));
            return self.masked_load(ty, self.address(memory, ty.element, offsets), mask);
        }
        let offsets =
            mask.map_or(offsets, |mask| self.select(mask, offsets, self.lane(offsets, self.first_lane(mask))));
        let array = self.spill(offsets);
        (0..ty.width).fold(ty.constant(0), |all, lane| {
            let offset = self.spilled_lane(array, offsets.ty.element, lane);
            let one = self.load(ty.element.times(1), self.address(memory, ty.element, offset));
            self.define(ty, format_args!("insertelement {all}, {one}, i32 {lane}"))
        })
    }

    /// Asks for what this load will want a few turns on, if it goes on leaping as it last did. A processor follows no
    /// leap to another page by itself.
    fn fetch_ahead(&self, ty: Type, memory: Value, start: Value) {
        let last = self.allocate(start.ty, 1);
        let leap = self.op("sub", start, self.define(start.ty, format_args!("freeze {}", self.load(start.ty, last))));
        self.store(start, last);
        let ahead = self.offset(start, leap, TURNS_AHEAD);
        for lane in (0..ty.width).step_by((CACHE_LINE_BITS / ty.element.stored().bits()) as usize) {
            let address = self.address(memory, ty.element, self.op("add", ahead, Value::int(lane.into())));
            // For reading, into every cache, as data.
            let [reads, keeps, data] = [0, 3, 1].map(|flag| I32.times(1).constant(flag));
            self.call(None, "llvm.prefetch.p0", &[address, reads, keeps, data]);
        }
    }

    /// Puts a vector in memory, where a lane is quicker to reach than in a register.
    fn spill(&self, vector: Value) -> Value {
        let array = self.allocate(vector.ty, 1);
        self.line(format_args!("store volatile {}", list([self.to_store(vector), array])));
        array
    }

    fn spilled_lane(&self, array: Value, element: Element, lane: u32) -> Value {
        self.load(element.times(1), self.address(array, element, Value::int(lane.into())))
    }

    fn masked_store(&self, value: Value, address: Value, mask: Value) {
        let (value, kind) = (self.to_store(value), if address.varies() { "scatter" } else { "store" });
        let name = format!("llvm.masked.{kind}.{}.{}", value.ty.suffix(), address.ty.suffix());
        self.call(None, &name, &[value, address, I32.times(1).constant((value.ty.element.bits() / 8).into()), mask]);
    }

    /// Each lane followed by zeros, so that it stands `step` from the next.
    fn spaced(&self, value: Value, step: u32) -> Value {
        let width = value.ty.width;
        let lanes = (0..(width * step).next_power_of_two())
            .map(|at| if at % step == 0 { (at / step).min(width) } else { width });
        self.shuffle(value, value.like(0), lanes)
    }

    fn reversed(&self, value: Value) -> Value {
        self.shuffle(value, value, (0..value.ty.width).rev())
    }
}

impl Writer<'_> {
    /// Notes a register that goes up evenly from lane to lane. As an address it then needs no vector.
    pub fn follow_ramp(&mut self, register: Reg, expr: Expr) {
        self.ramps.remove(&register);
        let (code, ty) = (self.code, self.kernel.type_of(register));
        if !matches!(ty, Scalar::I32 | Scalar::I64) || !expr.operands().iter().any(|read| self.ramps.contains_key(read))
        {
            return;
        }
        let term = |read: Reg| self.ramp_of(read);
        let sum = |a: Ramp, b: Ramp, times: i64| Ramp {
            start: code.offset(a.start, b.start, times),
            step: a.step.wrapping_add(b.step.wrapping_mul(times)),
        };
        let zero = Ramp { start: Value::int(0), step: 0 };
        let ramp = match expr {
            Expr::Copy(a) => term(a),
            // Any other ramp may have wrapped, or may wrap in the new type.
            Expr::Cast(a) if ty == Scalar::I64 => {
                term(a).filter(|ramp| self.lanes.is_some_and(|lanes| lanes.first == ramp.start))
            }
            Expr::Binary(Binary::Add, a, b) => term(a).zip(term(b)).map(|(a, b)| sum(a, b, 1)),
            Expr::Binary(Binary::Sub, a, b) => term(a).zip(term(b)).map(|(a, b)| sum(a, b, -1)),
            Expr::Binary(Binary::Mul, a, b) => {
                let (ramp, factor) = if self.ramps.contains_key(&a) { (a, b) } else { (b, a) };
                term(ramp).zip(self.value(factor).known()).map(|(ramp, factor)| sum(zero, ramp, factor))
            }
            _ => None,
        };
        self.ramps.extend(ramp.map(|ramp| (register, ramp)));
    }

    fn ramp_of(&self, register: Reg) -> Option<Ramp> {
        self.ramps.get(&register).copied().or_else(|| {
            let value = Some(self.value(register)).filter(|value| !value.varies())?;
            Some(Ramp { start: self.code.resize(value, I64, true), step: 0 })
        })
    }

    /// The start of the memory, and the offsets that lie `further` beyond the place.
    fn locate(&mut self, place: &Place, further: i64) -> (Value, Offsets) {
        let (code, width, element) = (self.code, self.width(), Element::of(self.kernel.element_of(place.memory)));
        let first = self.lanes.map_or(Value::int(0), |lanes| lanes.first);
        let mut start = code.offset(Value::int(further), first, place.stride);
        let (mut step, base, mut scale) = (place.stride, self.ramp_of(place.base), 1);
        let memory = match place.memory {
            Memory::Buffer(buffer) => self.arrays.buffers[buffer as usize],
            Memory::Local(local) => {
                // Element `k` of a lane's private array lies at `k × lanes + lane`.
                if self.variance.is_interleaved(place.memory) {
                    let lanes = self.lanes.filter(|_| !self.arrays.is_confined[local as usize]);
                    scale = if self.arrays.is_confined[local as usize] { width } else { self.kernel.lanes }.into();
                    start = code.offset(lanes.map_or(Value::int(0), |lanes| lanes.offset), start, scale);
                    step = step.wrapping_mul(scale).wrapping_add(1);
                }
                self.arrays.local(code, local, element, self.kernel.locals[local as usize].len, scale as u32)
            }
        };
        if let Some(base) = base {
            let (start, step) =
                (code.offset(start, base.start, scale), step.wrapping_add(base.step.wrapping_mul(scale)));
            return (memory, Offsets::Spaced(Ramp { start, step }));
        }
        let own = self.value(place.base);
        let offsets = code.op("add", code.op("mul", own, own.like(scale)), Value::steps(own.ty, step));
        (code.address(memory, element, start), Offsets::Scattered(offsets, !self.is_loaded[place.base.0 as usize]))
    }

    fn running(&self) -> Value {
        self.mask.unwrap_or(BIT.times(self.width()).constant(1))
    }

    /// Whether the lanes' offsets go up by 1, and the first of them.
    fn are_neighbours(&self, offsets: Value) -> (Value, Value) {
        let (code, first) = (self.code, self.code.lane(offsets, Value::int(0)));
        let in_order = code.op("add", first, Value::steps(offsets.ty, 1));
        (code.not(code.any(self.narrow(code.compare("ne", offsets, in_order)))), first)
    }

    pub fn load(&mut self, place: &Place, further: i64) -> Value {
        let (memory, offsets) = self.locate(place, further);
        let ty = Element::of(self.kernel.element_of(place.memory)).times(self.width());
        if let (Offsets::Spaced(Ramp { start, step: 1 }), Memory::Buffer(_), true) =
            (offsets, place.memory, self.is_streaming)
        {
            self.code.fetch_ahead(ty, memory, start);
        }
        self.read(ty, memory, offsets)
    }

    fn read(&self, ty: Type, memory: Value, offsets: Offsets) -> Value {
        let (code, last) = (self.code, i64::from(ty.width) - 1);
        let at = |offset: Value| code.address(memory, ty.element, offset);
        let run = |start: Value, mask: Option<Value>| match mask {
            Some(mask) => code.masked_load(ty.element.times(mask.ty.width), at(start), mask),
            None => code.load(ty, at(start)),
        };
        let gather = |offsets: Value| code.gather(ty, memory, offsets, self.mask);
        match offsets {
            Offsets::Spaced(Ramp { start, step }) if step == 0 || ty.width == 1 => {
                code.load(ty.element.times(1), at(start))
            }
            Offsets::Spaced(Ramp { start, step: 1 }) => run(start, self.mask),
            Offsets::Spaced(Ramp { start, step: -1 }) => {
                code.reversed(run(code.offset(start, Value::int(last), -1), self.mask.map(|mask| code.reversed(mask))))
            }
            Offsets::Spaced(Ramp { start, step: step @ 2..=NEAR }) => {
                let all = run(start, Some(code.spaced(self.running(), step as u32)));
                code.shuffle(all, all, (0..ty.width).map(|lane| lane * step as u32))
            }
            Offsets::Spaced(Ramp { start, step }) => {
                let offsets = Value::steps(if step.unsigned_abs() < 1 << 24 { I32 } else { I64 }.times(ty.width), step);
                code.gather(ty, at(start), offsets, self.mask)
            }
            Offsets::Scattered(offsets, false) => gather(offsets),
            Offsets::Scattered(offsets, true) => {
                let (are_neighbours, first) = self.are_neighbours(offsets);
                code.either(ty, are_neighbours, || run(first, self.mask), || gather(offsets))
            }
        }
    }

    pub fn store(&mut self, place: &Place, further: i64, value: Value) {
        let (memory, offsets) = self.locate(place, further);
        match offsets {
            // Outside `Across` every lane's private array gets the value.
            Offsets::Spaced(Ramp { start, .. })
                if self.lanes.is_none() && self.variance.is_interleaved(place.memory) =>
            {
                self.code.store(
                    self.code.spread(value, self.kernel.lanes),
                    self.code.address(memory, value.ty.element, start),
                );
            }
            _ => self.write(value, memory, offsets),
        }
    }

    fn write(&self, value: Value, memory: Value, offsets: Offsets) {
        let (code, width) = (self.code, self.width());
        let at = |offset: Value| code.address(memory, value.ty.element, offset);
        let run = |value: Value, start: Value, mask: Option<Value>| match mask {
            Some(mask) => code.masked_store(value, at(start), mask),
            None => code.store(value, at(start)),
        };
        let all = code.spread(value, width);
        let scatter = |offsets: Value| code.masked_store(all, at(offsets), self.running());
        match offsets {
            Offsets::Spaced(Ramp { start, step }) if width == 1 || (step == 0 && !value.varies()) => {
                run(value, start, None)
            }
            Offsets::Spaced(Ramp { start, step: 1 }) => run(all, start, self.mask),
            Offsets::Spaced(Ramp { start, step: step @ 2..=NEAR }) if code.processor.vector_bytes == 64 => {
                run(code.spaced(all, step as u32), start, Some(code.spaced(self.running(), step as u32)));
            }
            Offsets::Spaced(Ramp { start, step }) => {
                scatter(code.op("add", start, Value::steps(I64.times(width), step)))
            }
            Offsets::Scattered(offsets, false) => scatter(offsets),
            Offsets::Scattered(offsets, true) => {
                let (are_neighbours, first) = self.are_neighbours(offsets);
                code.branch(are_neighbours, || run(all, first, self.mask), || scatter(offsets));
            }
        }
    }

    pub fn accumulate(&mut self, monoid: Monoid, place: &Place, value: Value) {
        let ((memory, offsets), code, width) = (self.locate(place, 0), self.code, self.width());
        let (ty, element) = (self.kernel.element_of(place.memory), value.ty.element);
        let offsets = match offsets {
            Offsets::Spaced(Ramp { start, step: 0 }) if width > 1 => start,
            Offsets::Scattered(offsets, _) => offsets,
            // No two lanes meet.
            _ => {
                let old = self.read(element.times(width), memory, offsets);
                return self.write(code.binary(monoid.binary(), ty, old, value), memory, offsets);
            }
        };
        let parts = [offsets, value, self.running()].map(|part| match (part.varies(), part.known()) {
            (true, None) => Err((code.spill(part), part.ty.element)),
            _ => Ok(code.lane(part, Value::int(0))),
        });
        for lane in 0..width {
            let [offset, value, runs] =
                parts.map(|part| part.unwrap_or_else(|(array, element)| code.spilled_lane(array, element, lane)));
            let (address, next) = (code.address(memory, element, offset), code.label());
            code.unless(runs, next);
            code.store(code.binary(monoid.binary(), ty, code.load(element.times(1), address), value), address);
            code.jump(next);
            code.place(next);
        }
    }
}
