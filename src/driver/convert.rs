//! When the elements that a caller gives serve as those that an input declares.

use shimmer_runtime::value::{Array, Element, ValueError};

use crate::ir::Scalar;

pub enum Refusal {
    /// No value of the one type serves as the other.
    Type,
    /// The floats have more precision than the input.
    Rounds,
    Value(ValueError),
    /// An integer that the float type has no room for.
    Inexact,
}

/// With `may_round`, floats take any precision. Otherwise nothing may be lost.
pub fn convert(array: &Array, to: Element, may_round: bool) -> Result<Array, Refusal> {
    let from = array.element();
    if from == to {
        return Ok(array.clone());
    }
    let is_mixed = (from == Element::Bool) != (to == Element::Bool) || from.is_complex() && !to.is_complex();
    // An empty literal has no type of its own.
    if is_mixed && !array.is_empty() {
        return Err(Refusal::Type);
    }
    let must_be_exact = to.scalar().is_float() && !may_round;
    if must_be_exact && from.scalar().is_float() && !widens(from.scalar(), to.scalar()) {
        return Err(Refusal::Rounds);
    }
    let converted = array.convert(to).map_err(Refusal::Value)?;
    if must_be_exact && from.scalar().is_integer() && converted.convert(from).ok().as_ref() != Some(array) {
        return Err(Refusal::Inexact);
    }
    Ok(converted)
}

fn widens(from: Scalar, to: Scalar) -> bool {
    from == to || from.bytes() < to.bytes()
}
