//! The types of numeric elements, and the Rust types that match them.

use std::fmt;

use bytemuck::{CheckedBitPattern, NoUninit};
use half::{bf16, f16};
use num_complex::Complex;

use crate::scalar::Scalar;

/// The type of an array's elements. A complex number is its real part, then its imaginary part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Element {
    Bool,
    I8,
    I16,
    I32,
    /// The language's `int`.
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    C64,
    C128,
}

impl Element {
    pub(crate) const ALL: [Element; 15] = {
        use Element::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64, C64, C128]
    };

    /// `None` for `Text`.
    #[doc(hidden)]
    pub fn from_scalar(scalar: Scalar) -> Option<Self> {
        Self::ALL.into_iter().find(|element| element.scalar() == scalar)
    }

    /// The complex type with such parts, which must be `F32` or `F64`.
    #[doc(hidden)]
    pub fn complex_of(part: Scalar) -> Option<Self> {
        [Element::C64, Element::C128].into_iter().find(|element| element.scalar() == part)
    }

    /// The type of the element, or of each part of a complex one.
    #[doc(hidden)]
    pub fn scalar(self) -> Scalar {
        match self {
            Element::Bool => Scalar::Bool,
            Element::I8 => Scalar::I8,
            Element::I16 => Scalar::I16,
            Element::I32 => Scalar::I32,
            Element::I64 => Scalar::I64,
            Element::U8 => Scalar::U8,
            Element::U16 => Scalar::U16,
            Element::U32 => Scalar::U32,
            Element::U64 => Scalar::U64,
            Element::F16 => Scalar::F16,
            Element::Bf16 => Scalar::Bf16,
            Element::F32 | Element::C64 => Scalar::F32,
            Element::F64 | Element::C128 => Scalar::F64,
        }
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Element::C64 | Element::C128)
    }

    /// The size of one element.
    pub fn bytes(self) -> usize {
        self.scalar().bytes() * if self.is_complex() { 2 } else { 1 }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Element::C64 => f.write_str("c64"),
            Element::C128 => f.write_str("c128"),
            _ => self.scalar().fmt(f),
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that arrays can hold.
pub trait Item: NoUninit + CheckedBitPattern + sealed::Sealed {
    const ELEMENT: Element;
}

macro_rules! items {
    ($($ty:ty => $element:ident),*) => {$(
        impl sealed::Sealed for $ty {}

        impl Item for $ty {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}

items!(bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
items!(f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64, Complex<f32> => C64, Complex<f64> => C128);
