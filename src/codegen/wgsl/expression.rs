//! Operations in WGSL.

use shimmer_runtime::scalar::{Binary, Constant, Scalar, Unary};
use shimmer_runtime::wgsl::FIRST_SCALAR;

use super::types::{computed, constant, from_pair, suffix, type_name, wrapped};
use crate::codegen::facts::Facts;
use crate::codegen::text::register_name as name;
use crate::kernel::{Expr, Kernel, Reg};

/// One of the pairs of words that the host passes.
pub fn parameter(pair: usize) -> String {
    format!("parameters[{}].{}", pair / 2, ["xy", "zw"][pair % 2])
}

/// The value that `defined` is given.
pub fn spell(kernel: &Kernel, facts: &Facts, defined: Reg, expr: Expr) -> String {
    let ty = kernel.type_of(defined);
    match expr {
        Expr::Constant(value) => constant(value),
        Expr::Scalar(scalar) => from_pair(ty, &parameter(FIRST_SCALAR + scalar as usize)),
        Expr::Group if ty.bytes() == 8 => format!("i64(joined({}) + u64(block.x))", parameter(0)),
        Expr::Group => format!("i32({}.x + block.x)", parameter(0)),
        Expr::Room(local) => format!("i32({})", kernel.locals[local as usize].len),
        Expr::Copy(a) => name(a),
        Expr::Unary(op, a) => unary(op, ty, &name(a)),
        Expr::Binary(op, a, b) if kernel.type_of(a) == Scalar::F32 && op.is_test() => compare(facts, op, a, b),
        // Fast-math would take these for 0 and 1.
        Expr::Binary(op @ (Binary::Sub | Binary::Div), a, b) if ty == Scalar::F32 && a == b => {
            binary(op, ty, &name(a), &format!("opaque({})", name(a)))
        }
        // The optimizer makes this only of a power that was rounded, which then errs as much as `exp2` may.
        Expr::Binary(Binary::Mul, a, b) if let Some(x) = facts.squared_power(kernel, a, b) => {
            format!("exp2_squared({})", name(x))
        }
        Expr::Binary(op, a, b) => binary(op, kernel.type_of(a), &name(a), &name(b)),
        Expr::Cast(a) => match (ty, kernel.type_of(a), facts.definition(a)) {
            // An angle needs all its digits, and its sine does not.
            (Scalar::F32, Scalar::F64, Some(Expr::Unary(op @ (Unary::Sin | Unary::Cos), angle))) => {
                format!("{op:?}_of_f64({})", name(angle)).to_lowercase()
            }
            (to, from, _) => cast(from, to, &name(a)),
        },
        Expr::Select(condition, a, b) => format!("select({}, {}, {})", name(b), name(a), name(condition)),
    }
}

/// A call of the library's function for an operation.
fn call(op: impl std::fmt::Debug, ty: Scalar, arguments: &str) -> String {
    format!("{}_{}({arguments})", format!("{op:?}").to_lowercase(), suffix(ty))
}

fn compare(facts: &Facts, op: Binary, a: Reg, b: Reg) -> String {
    let is_ordinary = |side| facts.constant(side).is_some_and(|value| value.to_float().is_finite());
    let test = |other: Reg| {
        let (symbol, sense) = match op {
            Binary::Lt => ("<", "& !"),
            Binary::Le => ("<=", "& !"),
            Binary::Eq => ("==", "& !"),
            _ => ("!=", "| "),
        };
        format!("({} {symbol} {}) {sense}is_nan_f32({})", name(a), name(b), name(other))
    };
    match op {
        _ if is_ordinary(a) => test(b),
        _ if is_ordinary(b) => test(a),
        _ => call(op, Scalar::F32, &format!("{}, {}", name(a), name(b))),
    }
}

pub fn unary(op: Unary, ty: Scalar, a: &str) -> String {
    let builtin = |function: &str| format!("{function}({a})");
    match (op, ty) {
        (Unary::Not, Scalar::Bool) => format!("!{a}"),
        (Unary::Not, _) => wrapped(ty, format!("~{a}")),
        (Unary::Neg, _) if ty.is_integer() => wrapped(ty, format!("{}() - {a}", suffix(ty))),
        (Unary::Abs, _) if ty.is_integer() => {
            wrapped(ty, format!("select({a}, {t}() - {a}, {a} < {t}())", t = suffix(ty)))
        }
        (Unary::Popcount, _) => {
            let count = format!("countOneBits({})", super::types::to_pair(ty, a));
            format!("{}(dot({count}, vec2(1u)))", suffix(ty))
        }
        (Unary::Neg, Scalar::F32) => format!("-{a}"),
        (Unary::Abs, Scalar::F32) => builtin("abs"),
        (Unary::Sqrt, Scalar::F32) => builtin("sqrt"),
        (Unary::Rsqrt, Scalar::F32) => builtin("inverseSqrt"),
        (Unary::Floor, Scalar::F32) => builtin("floor"),
        (Unary::Ceil, Scalar::F32) => builtin("ceil"),
        (Unary::Round, Scalar::F32) => builtin("round"),
        (Unary::Trunc, Scalar::F32) => builtin("trunc"),
        (Unary::Atan, _) => binary(Binary::Atan2, ty, a, &constant(Constant::from_float(ty, 1.0))),
        (Unary::Gamma | Unary::Lgamma, Scalar::F32) => {
            cast(Scalar::F64, ty, &unary(op, Scalar::F64, &cast(ty, Scalar::F64, a)))
        }
        _ => call(op, ty, a),
    }
}

/// `ty` is the type of the operands.
pub fn binary(op: Binary, ty: Scalar, a: &str, b: &str) -> String {
    let infix = |symbol: &str| format!("{a} {symbol} {b}");
    let library = || call(op, ty, &format!("{a}, {b}"));
    let value = match op {
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Div if ty == Scalar::F32 => infix(match op {
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            _ => "/",
        }),
        _ if matches!(ty, Scalar::F32 | Scalar::F64) => library(),
        Binary::Min | Binary::Mul if ty == Scalar::Bool => infix("&"),
        Binary::Max | Binary::Add if ty == Scalar::Bool => infix("|"),
        Binary::Xor if ty == Scalar::Bool => infix("!="),
        Binary::Lt if ty == Scalar::Bool => format!("!{a} & {b}"),
        Binary::Le if ty == Scalar::Bool => format!("!{a} | {b}"),
        Binary::Add => infix("+"),
        Binary::Sub => infix("-"),
        Binary::Mul => infix("*"),
        Binary::And => infix("&"),
        Binary::Or => infix("|"),
        Binary::Xor => infix("^"),
        Binary::Eq => infix("=="),
        Binary::Ne => infix("!="),
        Binary::Lt => infix("<"),
        Binary::Le => infix("<="),
        Binary::Min => format!("min({a}, {b})"),
        Binary::Max => format!("max({a}, {b})"),
        _ => library(),
    };
    if op.is_test() { value } else { wrapped(ty, value) }
}

pub fn cast(from: Scalar, to: Scalar, a: &str) -> String {
    use Scalar::*;
    let through = |middle: Scalar| cast(middle, to, &cast(from, middle, a));
    let library = |to: &str, from: &str| format!("{to}_of_{from}({a})");
    match (from, to) {
        _ if from == to => a.to_owned(),
        (F16 | Bf16, F32) | (F32, F16 | Bf16 | F64) | (F64, F16 | Bf16 | F32) => {
            library(&to.to_string(), &from.to_string())
        }
        (F16 | Bf16, _) | (Bool | I8 | I16 | U8 | U16, F16 | Bf16) => through(F32),
        (I64 | U64, F16 | Bf16) => cast(F64, to, &cast(from, F64, &format!("shortened_{}({a})", suffix(from)))),
        (_, F16 | Bf16) => through(F64),
        (_, Bool) => binary(Binary::Ne, from, a, &constant(Constant { ty: from, bits: 0 })),
        (I64 | U64, F64) | (F32 | F64, I64 | U64) | (F32, I32) => library(suffix(to), suffix(from)),
        (_, F64) => through(I64),
        (F32 | F64, _) => {
            let wide = if from == F32 && to != U32 { I32 } else { I64 };
            let [least, greatest] = <[i128; 2]>::from(to.limits()).map(|end| constant(Constant::from_int(wide, end)));
            format!("{}(clamp({}, {least}, {greatest}))", suffix(to), cast(from, wide, a))
        }
        (Bool, I64 | U64) => through(U32),
        (I8 | I16 | I32, I64) => library("i64", "i32"),
        // naga would extend the top bit as a sign.
        (U8 | U16 | U32 | Text, I64) => through(U64),
        // The sign is extended before the type loses it.
        (_, U64) if computed(from) == I32 => through(I64),
        _ => wrapped(to, format!("{}({a})", type_name(to))),
    }
}
