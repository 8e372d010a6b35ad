//! The operations that have no vector form. Generated code calls back for them, and they mean what they do on constants.

use shimmer_runtime::scalar::{Binary, Constant, Scalar, Unary};

use super::text::{Element, Function, I32, I64, Value};
use crate::ir::{fold_binary, fold_unary};

/// The name under which code calls [`evaluate_rare`].
pub const RARE_SYMBOL: &str = "shimmer_rare";

#[derive(Clone, Copy, PartialEq)]
pub enum Rare {
    Unary(Unary),
    Binary(Binary),
    Cast(Scalar),
}

/// Cached code holds positions in these lists, so they may only grow.
const OPERATIONS: [Rare; 10] = [
    Rare::Unary(Unary::Sin),
    Rare::Unary(Unary::Cos),
    Rare::Unary(Unary::Tan),
    Rare::Unary(Unary::Gamma),
    Rare::Unary(Unary::Lgamma),
    Rare::Binary(Binary::Mod),
    Rare::Binary(Binary::Pow),
    Rare::Cast(Scalar::F16),
    Rare::Cast(Scalar::Bf16),
    Rare::Cast(Scalar::F32),
];
const TYPES: [Scalar; 13] = {
    use Scalar::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64]
};

/// Replaces each of the first `count` numbers by the operation's result on it and on the one `count` further on.
///
/// # Safety
/// `operands` holds the bits of twice `count` numbers.
pub unsafe extern "C" fn evaluate_rare(operation: u32, ty: u32, count: u32, operands: *mut u64) {
    // SAFETY: the caller's promise.
    let (firsts, seconds) =
        unsafe { std::slice::from_raw_parts_mut(operands, 2 * count as usize) }.split_at_mut(count as usize);
    let ty = TYPES[ty as usize];
    for (first, &mut second) in firsts.iter_mut().zip(seconds) {
        let [a, b] = [*first, second].map(|bits| Constant { ty, bits });
        *first = match OPERATIONS[operation as usize] {
            Rare::Unary(op) => fold_unary(op, a).bits,
            Rare::Binary(op) => fold_binary(op, a, b).bits,
            Rare::Cast(to) => a.cast(to).bits,
        };
    }
}

impl Function {
    /// `ty` is the type of the operands. An operation that takes one ignores `b`.
    pub fn rare(&self, operation: Rare, ty: Scalar, a: Value, b: Value) -> Value {
        let width = a.ty.width.max(b.ty.width);
        let operands = self.allocate(I64.times(width), 2);
        for (value, offset) in [(a, 0), (b, width)] {
            let bits = self.spread(self.resize(self.bits(value), I64, false), width);
            self.store(bits, self.address(operands, I64, Value::int(offset.into())));
        }
        let positions =
            [OPERATIONS.iter().position(|&each| each == operation), TYPES.iter().position(|&each| each == ty)];
        let [operation_number, type_number] = positions.map(|position| position.expect("it is listed") as u32);
        let numbers = [operation_number, type_number, width].map(|number| I32.times(1).constant(number.into()));
        self.call(None, RARE_SYMBOL, &[&numbers[..], &[operands]].concat());
        let element = Element::of(if let Rare::Cast(to) = operation { to } else { ty });
        let bits = self.resize(self.load(I64.times(width), operands), Element::Int(element.bits()), false);
        self.convert("bitcast", bits, element)
    }
}
