//! Types, constants and operations in C++.

use shimmer_runtime::scalar::{Binary, Constant, Scalar, Unary};

use crate::codegen::facts::Facts;
use crate::codegen::text::register_name;
use crate::kernel::{Expr, Kernel, Reg};

pub fn type_name(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "bool",
        Scalar::I8 => "i8",
        Scalar::I16 => "i16",
        Scalar::I32 => "i32",
        Scalar::I64 => "i64",
        Scalar::U8 => "u8",
        Scalar::U16 => "u16",
        Scalar::U32 | Scalar::Text => "u32",
        Scalar::U64 => "u64",
        Scalar::F16 => "f16",
        Scalar::Bf16 => "bf16",
        Scalar::F32 => "f32",
        Scalar::F64 => "f64",
    }
}

/// The value that `defined` is given.
pub fn spell(kernel: &Kernel, facts: &Facts, defined: Reg, expr: Expr) -> String {
    let ty = kernel.type_of(defined);
    let name = register_name;
    match expr {
        Expr::Constant(value) => constant(value),
        Expr::Scalar(scalar) => format!("scalar{scalar}"),
        Expr::Group => format!("{}(group)", type_name(ty)),
        Expr::Room(local) => format!("shared_room() / sizeof({})", type_name(kernel.locals[local as usize].element)),
        Expr::Copy(a) => name(a),
        Expr::Unary(Unary::Rsqrt, a) if ty == Scalar::F32 && facts.is_never_subnormal(a) => {
            format!("rsqrt_of_normal({})", name(a))
        }
        Expr::Unary(Unary::Log, a) if ty == Scalar::F32 && facts.is_positive_and_normal(a) => {
            format!("log_of_normal({})", name(a))
        }
        Expr::Unary(op, a) => unary(op, ty, &name(a)),
        Expr::Binary(Binary::Div, a, b) if let Some([high, low]) = facts.constant(b).and_then(reciprocal_in_parts) => {
            math(
                "fma",
                ty,
                &format!("{a}, {high}, {a} * {low}", a = name(a), high = constant(high), low = constant(low)),
            )
        }
        Expr::Binary(Binary::Div, a, b) if facts.constant(a) == Some(Constant::from_float(Scalar::F32, 1.0)) => {
            format!("reciprocal({})", name(b))
        }
        Expr::Binary(Binary::And, a, b) if let Some((index, size)) = facts.range_test(kernel, a, b) => {
            format!("to_bits({}) < to_bits({})", name(index), name(size))
        }
        Expr::Binary(Binary::Mul, a, b) if let Some(x) = facts.squared_power(kernel, a, b) => {
            format!("exp2_squared({})", name(x))
        }
        Expr::Cast(a) if let (Scalar::I32, Some(Expr::Unary(Unary::Floor, x))) = (ty, facts.definition(a)) => {
            format!("floor_to_i32({})", name(x))
        }
        Expr::Binary(op, a, b) => binary(op, kernel.type_of(a), &name(a), &name(b)),
        Expr::Cast(a) => cast(kernel.type_of(a), ty, &name(a)),
        Expr::Select(condition, a, b) => format!("{} ? {} : {}", name(condition), name(a), name(b)),
    }
}

pub fn constant(value: Constant) -> String {
    let float = value.to_float();
    let single = format!("{:?}", float as f32);
    // A compiler may read a decimal as a double first, and then round again.
    let single_is_exact = || single.parse::<f64>().is_ok_and(|read| f64::from(read as f32) == float);
    match value.ty {
        Scalar::Bool => (value.bits != 0).to_string(),
        Scalar::F64 if float == 0.0 || float.is_normal() => format!("{float:?}"),
        Scalar::F32 if float == 0.0 || ((float as f32).is_normal() && single_is_exact()) => format!("{single}f"),
        ty if ty.is_float() => format!("from_bits<{}>({:#x}) /* {float:?} */", type_name(ty), value.bits),
        Scalar::U64 => format!("{}ull", value.bits),
        // C++ has no negative literals, and this one's negation is too large.
        _ if value.to_int() == i128::from(i64::MIN) => format!("{} - 1", i64::MIN + 1),
        _ => value.to_int().to_string(),
    }
}

/// `1 / divisor` as two floats of one sign. Multiplying by their sum rounds as dividing would, but for a few near ties.
fn reciprocal_in_parts(divisor: Constant) -> Option<[Constant; 2]> {
    let (ty, value) = (divisor.ty, divisor.to_float());
    if !matches!(ty, Scalar::F32 | Scalar::F64) || !(1e-9..1e9).contains(&value.abs()) {
        return None;
    }
    let short_of_one = |high: Constant| high.to_float().mul_add(-value, 1.0);
    let nearest = Constant::from_float(ty, 1.0 / value);
    // With unlike signs an infinite dividend would give NaN.
    let high = if short_of_one(nearest) > 0.0 { nearest } else { Constant { ty, bits: nearest.bits - 1 } };
    Some([high, Constant::from_float(ty, short_of_one(high) / value)])
}

/// A call of the C library's function for `ty`.
fn math(function: &str, ty: Scalar, arguments: &str) -> String {
    format!("{function}{}({arguments})", if ty == Scalar::F32 { "f" } else { "" })
}

fn unary(op: Unary, ty: Scalar, a: &str) -> String {
    let function = match op {
        Unary::Neg if ty.is_float() => return format!("-{a}"),
        Unary::Neg => return format!("wrapping_neg({a})"),
        Unary::Abs if ty.is_float() => "fabs",
        Unary::Abs => return format!("wrapping_abs({a})"),
        Unary::Not if ty == Scalar::Bool => return format!("!{a}"),
        Unary::Not => return format!("~{a}"),
        Unary::Popcount => return format!("popcount({a})"),
        Unary::Sqrt => "sqrt",
        Unary::Rsqrt => "rsqrt",
        Unary::Cbrt => "cbrt",
        Unary::Exp => "exp",
        Unary::Exp2 => "exp2",
        Unary::Expm1 if ty == Scalar::F64 => "straight_expm1",
        Unary::Expm1 => "expm1",
        Unary::Log if ty == Scalar::F32 => return format!("logarithm({a})"),
        Unary::Log => "log",
        Unary::Log2 => "log2",
        Unary::Log10 => "log10",
        Unary::Log1p => "log1p",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::Tan => "tan",
        Unary::Asin => "asin",
        Unary::Acos => "acos",
        Unary::Atan => "atan",
        Unary::Sinh => "sinh",
        Unary::Cosh => "cosh",
        Unary::Tanh => "tanh",
        Unary::Asinh => "asinh",
        Unary::Acosh => "acosh",
        Unary::Atanh => "atanh",
        Unary::Erf if ty == Scalar::F32 => return format!("error_function({a})"),
        Unary::Erf => "erf",
        Unary::Erfc => "erfc",
        Unary::Gamma => "tgamma",
        Unary::Lgamma => "lgamma",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Round => "rint",
        Unary::Trunc => "trunc",
    };
    math(function, ty, a)
}

/// `ty` is the type of the operands.
fn binary(op: Binary, ty: Scalar, a: &str, b: &str) -> String {
    let infix = |symbol: &str| format!("{a} {symbol} {b}");
    let call = |function: &str| format!("{function}({a}, {b})");
    let library = |function: &str| math(function, ty, &format!("{a}, {b}"));
    match op {
        Binary::Add if ty.is_float() => infix("+"),
        Binary::Sub if ty.is_float() => infix("-"),
        Binary::Mul if ty.is_float() => infix("*"),
        Binary::Div if ty.is_float() => infix("/"),
        Binary::Pow if ty.is_float() => library("pow"),
        Binary::Add => call("wrapping_add"),
        Binary::Sub => call("wrapping_sub"),
        Binary::Mul => call("wrapping_mul"),
        Binary::Div => call("floor_div"),
        Binary::Pow => call("wrapping_pow"),
        Binary::Mod => call("floor_mod"),
        Binary::Quot => call("quotient"),
        Binary::Rem => call("residue"),
        Binary::Min => call("minimum"),
        Binary::Max => call("maximum"),
        Binary::Atan2 => library("atan2"),
        Binary::Hypot => library("hypot"),
        Binary::Scale => call("scale"),
        Binary::And if ty == Scalar::Bool => infix("&&"),
        Binary::Or if ty == Scalar::Bool => infix("||"),
        Binary::And => infix("&"),
        Binary::Or => infix("|"),
        Binary::Xor => infix("^"),
        Binary::Shl => call("shift_left"),
        Binary::Shr => call("shift_right"),
        Binary::MulHigh => call("__umulhi"),
        Binary::Confine => call("confine"),
        Binary::Eq => infix("=="),
        Binary::Ne => infix("!="),
        Binary::Lt => infix("<"),
        Binary::Le => infix("<="),
        Binary::AddWraps => call("add_wraps"),
        Binary::SubWraps => call("sub_wraps"),
        Binary::MulWraps => call("mul_wraps"),
    }
}

fn is_half(ty: Scalar) -> bool {
    matches!(ty, Scalar::F16 | Scalar::Bf16)
}

fn saturates(from: Scalar, to: Scalar) -> bool {
    from.is_float() && !to.is_float() && to != Scalar::Bool
}

/// Whether the cast is spelled with `cuda/casts.cuh`.
pub fn cast_needs_library(from: Scalar, to: Scalar) -> bool {
    is_half(from) || is_half(to) || saturates(from, to)
}

fn cast(from: Scalar, to: Scalar, a: &str) -> String {
    let target = type_name(to);
    match to {
        _ if from == to => a.to_owned(),
        _ if is_half(from) => cast(Scalar::F32, to, &format!("widen({a})")),
        _ if is_half(to) => format!("to_{target}({a})"),
        _ if saturates(from, to) => format!("saturate<{target}>({a})"),
        Scalar::Bool => format!("{a} != 0"),
        _ => format!("{target}({a})"),
    }
}
