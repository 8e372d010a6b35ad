//! How each type is held, and its constants.

use shimmer_runtime::scalar::{Constant, Scalar};

/// The type whose operations serve. A narrow integer is kept within its range.
pub fn computed(ty: Scalar) -> Scalar {
    match ty {
        Scalar::I8 | Scalar::I16 => Scalar::I32,
        Scalar::U8 | Scalar::U16 | Scalar::Text | Scalar::F16 | Scalar::Bf16 => Scalar::U32,
        _ => ty,
    }
}

/// What the names of the library's functions for a type end in.
pub fn suffix(ty: Scalar) -> &'static str {
    match computed(ty) {
        Scalar::Bool => "bool",
        Scalar::I32 => "i32",
        Scalar::I64 => "i64",
        Scalar::U64 => "u64",
        Scalar::F32 => "f32",
        Scalar::F64 => "f64",
        _ => "u32",
    }
}

pub fn type_name(ty: Scalar) -> &'static str {
    if ty == Scalar::F64 { "Double" } else { suffix(ty) }
}

/// Brings a value of the computed type back within the range of `ty`.
pub fn wrapped(ty: Scalar, value: String) -> String {
    match ty {
        Scalar::I8 | Scalar::I16 | Scalar::U8 | Scalar::U16 => format!("extractBits({value}, 0u, {}u)", 8 * ty.bytes()),
        _ => value,
    }
}

/// A value as it lies in memory: a `u64` if it has 8 bytes, and else a `u32` whose unused bits are 0.
pub fn to_bits(ty: Scalar, value: &str) -> String {
    match ty {
        Scalar::Bool => format!("u32({value})"),
        Scalar::I8 | Scalar::I16 => format!("extractBits(bitcast<u32>({value}), 0u, {}u)", 8 * ty.bytes()),
        Scalar::I32 | Scalar::F32 => format!("bitcast<u32>({value})"),
        Scalar::I64 => format!("bitcast<u64>({value})"),
        _ => value.to_owned(),
    }
}

pub fn from_bits(ty: Scalar, bits: &str) -> String {
    match computed(ty) {
        Scalar::Bool => format!("({bits} != 0u)"),
        Scalar::I32 | Scalar::I64 | Scalar::F32 => wrapped(ty, format!("bitcast<{}>({bits})", suffix(ty))),
        _ => bits.to_owned(),
    }
}

/// A value as a `vec2<u32>`, the low word first.
pub fn to_pair(ty: Scalar, value: &str) -> String {
    if ty.bytes() == 8 {
        format!("pair_of({})", to_bits(ty, value))
    } else {
        format!("vec2({}, 0u)", to_bits(ty, value))
    }
}

pub fn from_pair(ty: Scalar, pair: &str) -> String {
    from_bits(ty, &if ty.bytes() == 8 { format!("joined({pair})") } else { format!("{pair}.x") })
}

pub fn constant(value: Constant) -> String {
    let (float, bits) = (value.to_float(), value.bits);
    match computed(value.ty) {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 if (float as f32).is_normal() => format!("{:?}f", float as f32),
        // A compiler that saw a zero would fold `0 × x`, and drop the sign.
        Scalar::F32 => format!("hidden({bits:#x}u) /* {float:?} */"),
        Scalar::F64 => format!("{bits:#x}lu /* {float:?} */"),
        Scalar::U64 => format!("{bits}lu"),
        Scalar::U32 => format!("{bits}u"),
        // The least of each has no literal.
        Scalar::I64 if bits == 1 << 63 => format!("({}li - 1li)", i64::MIN + 1),
        Scalar::I64 => format!("{}li", value.to_int()),
        _ => format!("i32({})", value.to_int()),
    }
}
