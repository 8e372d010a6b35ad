//! Typed values, and the instructions of one function as text.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

use shimmer_runtime::scalar::{Constant, Scalar};

use super::Processor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Int(u32),
    Half,
    Float,
    Double,
    Pointer,
}

pub const BIT: Element = Element::Int(1);
pub const I32: Element = Element::Int(32);
pub const I64: Element = Element::Int(64);

impl Element {
    /// How a register holds the type. A float of 16 bits is only its bits.
    pub fn of(ty: Scalar) -> Self {
        match ty {
            Scalar::Bool => BIT,
            Scalar::F32 => Element::Float,
            Scalar::F64 => Element::Double,
            _ => Element::Int(8 * ty.bytes() as u32),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Element::Int(bits) => bits,
            Element::Half => 16,
            Element::Float => 32,
            Element::Double | Element::Pointer => 64,
        }
    }

    /// How memory holds it.
    pub fn stored(self) -> Self {
        if self == BIT { Element::Int(8) } else { self }
    }

    pub fn times(self, width: u32) -> Type {
        Type { element: self, width }
    }
}

/// A scalar has width 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: Element,
    pub width: u32,
}

impl Type {
    /// As in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let vector = if self.width > 1 { format!("v{}", self.width) } else { String::new() };
        match self.element {
            Element::Int(bits) => format!("{vector}i{bits}"),
            Element::Pointer => format!("{vector}p0"),
            float => format!("{vector}f{}", float.bits()),
        }
    }

    /// The same bits on every lane.
    pub fn constant(self, bits: u64) -> Value {
        Value { ty: self, name: Name::Bits(bits & (u64::MAX >> 64u32.saturating_sub(self.element.bits()))) }
    }

    pub fn float(self, value: f64) -> Value {
        self.constant(if self.element == Element::Float { (value as f32).to_bits().into() } else { value.to_bits() })
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            _ if self.width > 1 => write!(f, "<{} x {}>", self.width, self.element.times(1)),
            Element::Int(bits) => write!(f, "i{bits}"),
            Element::Half => f.write_str("half"),
            Element::Float => f.write_str("float"),
            Element::Double => f.write_str("double"),
            Element::Pointer => f.write_str("ptr"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Name {
    Number(u32),
    Bits(u64),
    /// 0, 1, 2 and so on, times a step.
    Steps(i64),
}

/// It is shown with its type, and without as `{:#}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub ty: Type,
    name: Name,
}

impl Value {
    pub fn of(constant: Constant) -> Self {
        Element::of(constant.ty).times(1).constant(constant.bits)
    }

    pub fn int(value: i64) -> Self {
        I64.times(1).constant(value as u64)
    }

    pub fn steps(ty: Type, step: i64) -> Self {
        Value { ty, name: Name::Steps(step) }
    }

    /// A constant of this value's type.
    pub fn like(self, integer: i64) -> Self {
        self.ty.constant(integer as u64)
    }

    pub fn varies(self) -> bool {
        self.ty.width > 1
    }

    /// The value of a constant integer, taken as signed.
    pub fn known(self) -> Option<i64> {
        let (Name::Bits(bits), Element::Int(size)) = (self.name, self.ty.element) else { return None };
        let spare = 64u32.saturating_sub(size);
        Some((bits << spare) as i64 >> spare)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            write!(f, "{} ", self.ty)?;
        }
        let one = self.ty.element.times(1);
        match (self.name, self.ty.element) {
            (Name::Number(number), _) => write!(f, "%v{number}"),
            (Name::Steps(step), _) => {
                let steps = (0..self.ty.width).map(|lane| one.constant(step.wrapping_mul(lane.into()) as u64));
                write!(f, "<{}>", list(steps))
            }
            (Name::Bits(bits), _) if self.varies() => write!(f, "splat ({})", one.constant(bits)),
            (Name::Bits(bits), BIT) => write!(f, "{}", bits != 0),
            // LLVM spells every float as the bits of the equal double.
            (Name::Bits(bits), Element::Float) => {
                write!(f, "0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits())
            }
            (Name::Bits(bits), Element::Double) => write!(f, "0x{bits:016X}"),
            (Name::Bits(_), _) => write!(f, "{}", self.known().unwrap_or(0)),
        }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Copy)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

/// It is written through shared references, so that values can carry one and have operators.
pub struct Function {
    pub processor: Processor,
    count: Cell<u32>,
    stack: RefCell<String>,
    body: RefCell<String>,
    declarations: RefCell<BTreeSet<String>>,
}

impl Function {
    pub fn new(processor: Processor) -> Self {
        let (stack, body, declarations) = Default::default();
        Function { processor, count: Cell::new(0), stack, body, declarations }
    }

    /// The instructions, and the declarations of what they call.
    pub fn finish(self) -> (String, String) {
        let declarations: Vec<String> = self.declarations.into_inner().into_iter().collect();
        (self.stack.into_inner() + &self.body.into_inner(), declarations.join("\n"))
    }

    fn number(&self) -> u32 {
        self.count.replace(self.count.get() + 1)
    }

    /// A name for the caller to define.
    pub fn name(&self, ty: Type) -> Value {
        Value { ty, name: Name::Number(self.number()) }
    }

    pub fn line(&self, instruction: fmt::Arguments<'_>) {
        _ = writeln!(self.body.borrow_mut(), "  {instruction}");
    }

    pub fn define(&self, ty: Type, instruction: fmt::Arguments<'_>) -> Value {
        let value = self.name(ty);
        self.line(format_args!("{value:#} = {instruction}"));
        value
    }

    /// Room on the stack, which becomes registers unless it is indexed at run time.
    pub fn allocate(&self, ty: Type, count: u32) -> Value {
        let (address, ty) = (self.name(Element::Pointer.times(1)), ty.element.stored().times(ty.width));
        _ = writeln!(self.stack.borrow_mut(), "  {address:#} = alloca [{count} x {ty}], align 64");
        address
    }

    pub fn label(&self) -> Label {
        Label(self.number())
    }

    pub fn place(&self, label: Label) {
        _ = writeln!(self.body.borrow_mut(), "b{}:", label.0);
    }

    pub fn jump(&self, to: Label) {
        self.line(format_args!("br {to}"));
    }

    /// Goes on if the condition holds, and else jumps.
    pub fn unless(&self, condition: Value, to: Label) {
        let next = self.label();
        self.line(format_args!("br {condition}, {next}, {to}"));
        self.place(next);
    }

    /// Writes a block that runs if a condition holds, which it seldom does.
    pub fn rarely(&self, condition: Value, write: impl FnOnce()) {
        let (end, never) = (self.label(), condition.like(0));
        self.unless(self.intrinsic("expect", &[condition, never]), end);
        write();
        self.jump(end);
        self.place(end);
    }

    /// One of two values, of which only the chosen is computed.
    pub fn either(
        &self,
        ty: Type,
        condition: Value,
        then: impl FnOnce() -> Value,
        otherwise: impl FnOnce() -> Value,
    ) -> Value {
        let result = self.allocate(ty, 1);
        self.branch(condition, || self.store(then(), result), || self.store(otherwise(), result));
        self.load(ty, result)
    }

    pub fn branch(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (other, end) = (self.label(), self.label());
        self.unless(condition, other);
        then();
        self.jump(end);
        self.place(other);
        otherwise();
        self.jump(end);
        self.place(end);
    }

    pub fn call(&self, result: Option<Type>, name: &str, arguments: &[Value]) -> Option<Value> {
        let (shown, types) =
            (result.map_or("void".to_owned(), |ty| ty.to_string()), arguments.iter().map(|each| each.ty));
        self.declare(format!("declare {shown} @{name}({})", list(types)));
        let call = format_args!("call {shown} @{name}({})", list(arguments));
        result.map(|ty| self.define(ty, call)).or_else(|| {
            self.line(call);
            None
        })
    }

    pub fn declare(&self, declaration: String) {
        self.declarations.borrow_mut().insert(declaration);
    }

    /// A call of one that takes and gives a single type.
    pub fn intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        let width = arguments.iter().map(|each| each.ty.width).max().unwrap_or(1);
        let arguments: Vec<Value> = arguments.iter().map(|&each| self.spread(each, width)).collect();
        let ty = arguments[0].ty;
        self.call(Some(ty), &format!("llvm.{name}.{}", ty.suffix()), &arguments).expect("it has a result")
    }

    /// A scalar on each of `width` lanes. A vector is left as it is.
    pub fn spread(&self, value: Value, width: u32) -> Value {
        let ty = value.ty.element.times(width);
        match value.name {
            _ if value.ty.width >= width => value,
            Name::Bits(_) => Value { ty, ..value },
            _ => {
                let first = self.define(ty, format_args!("insertelement {ty} poison, {value}, i32 0"));
                self.shuffle(first, first, (0..width).map(|_| 0))
            }
        }
    }

    /// The lanes of `second` are numbered on from those of `first`.
    pub fn shuffle(&self, first: Value, second: Value, lanes: impl Iterator<Item = u32>) -> Value {
        let lanes: Vec<Value> = lanes.map(|lane| I32.times(1).constant(lane.into())).collect();
        let (ty, order) = (first.ty.element.times(lanes.len() as u32), list(&lanes));
        self.define(ty, format_args!("shufflevector {first}, {second}, <{} x i32> <{order}>", ty.width))
    }

    pub fn lane(&self, value: Value, lane: Value) -> Value {
        if value.varies() {
            self.define(value.ty.element.times(1), format_args!("extractelement {value}, {lane}"))
        } else {
            value
        }
    }

    fn alike(&self, a: Value, b: Value) -> (Value, Value) {
        (self.spread(a, b.ty.width), self.spread(b, a.ty.width))
    }

    pub fn op(&self, name: &str, a: Value, b: Value) -> Value {
        let (a, b) = self.alike(a, b);
        self.define(a.ty, format_args!("{name} {a}, {b:#}"))
    }

    /// `how` is the predicate of `icmp` or `fcmp`.
    pub fn compare(&self, how: &str, a: Value, b: Value) -> Value {
        let ((a, b), kind) = (self.alike(a, b), if matches!(a.ty.element, Element::Int(_)) { 'i' } else { 'f' });
        self.define(BIT.times(a.ty.width), format_args!("{kind}cmp {how} {a}, {b:#}"))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        let (then, otherwise) = self.alike(self.spread(then, condition.ty.width), otherwise);
        self.define(then.ty, format_args!("select {condition}, {then}, {otherwise}"))
    }

    pub fn not(&self, value: Value) -> Value {
        self.op("xor", value, value.like(-1))
    }

    pub fn convert(&self, how: &str, value: Value, to: Element) -> Value {
        let ty = to.times(value.ty.width);
        if ty == value.ty { value } else { self.define(ty, format_args!("{how} {value} to {ty}")) }
    }

    /// An integer of another size, by its sign or by zeros.
    pub fn resize(&self, value: Value, to: Element, is_signed: bool) -> Value {
        match value.known() {
            Some(known) if is_signed => to.times(value.ty.width).constant(known as u64),
            _ if to.bits() < value.ty.element.bits() => self.convert("trunc", value, to),
            _ => self.convert(if is_signed { "sext" } else { "zext" }, value, to),
        }
    }

    pub fn bits(&self, value: Value) -> Value {
        self.convert("bitcast", value, Element::Int(value.ty.element.bits()))
    }

    /// A mask as one integer, with a bit for each lane.
    pub fn packed(&self, mask: Value) -> Value {
        let ty = Element::Int(mask.ty.width).times(1);
        self.define(ty, format_args!("bitcast {mask} to {ty}"))
    }

    pub fn any(&self, mask: Value) -> Value {
        let packed = if mask.varies() { self.packed(mask) } else { return mask };
        self.compare("ne", packed, packed.like(0))
    }

    /// The address of an element, or a vector of them.
    pub fn address(&self, start: Value, element: Element, offset: Value) -> Value {
        let (ty, element) = (Element::Pointer.times(offset.ty.width), element.stored().times(1));
        self.define(ty, format_args!("getelementptr {element}, {start}, {offset}"))
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        let stored = ty.element.stored().times(ty.width);
        self.loaded(
            self.define(stored, format_args!("load {stored}, {address}, align {}", stored.element.bits() / 8)),
            ty.element,
        )
    }

    /// What memory held, as a register holds it.
    pub fn loaded(&self, value: Value, element: Element) -> Value {
        if element == BIT { self.compare("ne", value, value.like(0)) } else { value }
    }

    pub fn to_store(&self, value: Value) -> Value {
        self.convert("zext", value, value.ty.element.stored())
    }

    pub fn store(&self, value: Value, address: Value) {
        let value = self.to_store(value);
        self.line(format_args!("store {value}, {address}, align {}", value.ty.element.bits() / 8));
    }
}
