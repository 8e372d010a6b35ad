//! Sizes: making them, and holding two of them to agree.

use crate::check::checker::{Checked, Checker};
use crate::check::path::Complaint;
use crate::check::value::{Operand, Value};
use crate::diagnostic::Diagnostic;
use crate::ir::{Binary, Id, Monoid, Op, ParamKind};

impl Checker<'_> {
    /// The sizes of a value's axes. Those inside a record's fields do not count.
    pub fn shape(&self, value: &Value) -> Vec<Id> {
        match value {
            Value::Tensor(tensor) => self.graph.shape(tensor.re),
            Value::Group(group) if group.rank > 0 => self.shape(&group.parts[0])[..group.rank].to_vec(),
            _ => Vec::new(),
        }
    }

    /// An extent of `count`, or of 0 if that is negative.
    pub fn size(&mut self, count: Id) -> Id {
        let plain = self.graph.simplest(count);
        let is_simpler =
            self.graph[plain].known.is_some() || self.graph[plain].free.len() < self.graph[count].free.len();
        let count = if is_simpler { plain } else { count };
        let mut size = self.graph.with(Binary::Max, count, 0);
        if !self.is_tame(size, 8) {
            // Where the program does not come this way the count may be anything, yet the array may still be made.
            let (path, zero) = (self.path(), self.graph.int(0));
            let guard = self.conditions_as_steady_as(path, size);
            size = self.graph.select(guard, size, zero);
        }
        self.facts.sizes.insert(size);
        size
    }

    /// Whether an integer is made of constants, inputs and other sizes, and so is sensible on every path.
    fn is_tame(&self, integer: Id, depth: u32) -> bool {
        let node = &self.graph[integer];
        let is_small = node.ty.is_integer() && node.interval.high <= 1 << 16;
        let tame = |operands: &[Id]| depth > 0 && operands.iter().all(|&operand| self.is_tame(operand, depth - 1));
        match node.op {
            _ if is_small || node.known.is_some() || self.facts.sizes.contains(&integer) => true,
            Op::Size(_) | Op::Given(_) | Op::Input(_) | Op::Param(ParamKind::Index | ParamKind::Size, _) => true,
            Op::Check(_) => tame(&node.operands[..1]),
            Op::Binding(_) | Op::Binary(_) | Op::Unary(_) | Op::Cast | Op::Select => tame(&node.operands),
            _ => false,
        }
    }

    /// The part of a conjunction that depends on no parameter which `node` does not.
    fn conditions_as_steady_as(&mut self, conjunction: Id, node: Id) -> Id {
        let all = self.graph[conjunction].clone();
        if all.free.iter().all(|&param| self.graph[node].depends_on(param)) {
            return conjunction;
        }
        if all.op != Op::Binary(Binary::And) {
            return self.graph.bool(true);
        }
        let [a, b] = [0, 1].map(|side| self.conditions_as_steady_as(all.operands[side], node));
        self.graph.and(a, b)
    }

    /// A size that the program wrote, which must not be negative.
    pub fn written_size(&mut self, operand: &Operand) -> Checked<Id> {
        let count = self.integer(operand, "a size")?;
        let zero = self.graph.int(0);
        let ok = self.graph.binary(Binary::Le, zero, count);
        self.at(operand.span, |this| this.insist(ok, &[count], Complaint::new(&["a size cannot be ", ""])))?;
        Ok(self.size(count))
    }

    /// Holds sizes to a condition: now if they are known, else when the program runs.
    pub fn insist(&mut self, ok: Id, sizes: &[Id], complaint: Complaint) -> Checked<()> {
        let are_known = sizes.iter().all(|&size| self.graph[size].known.is_some());
        if self.known_bool(ok) != Some(false) || !are_known || self.is_unreachable() {
            self.require(ok, sizes, complaint);
            return Ok(());
        }
        let names = sizes.iter().map(|&size| self.size_name(size)).chain([String::new()]);
        let message: String = complaint.parts.iter().zip(names).map(|(part, size)| format!("{part}{size}")).collect();
        let help = complaint.help.map(str::to_owned);
        Err(self.report(Diagnostic { help, ..Diagnostic::error(self.here(), message) }))
    }

    /// The one size that both must be. An array of the other must then be read through [`Self::confine`].
    pub fn agree(&mut self, a: Id, b: Id, complaint: Complaint) -> Checked<Id> {
        if !self.graph.same_size(a, b) {
            let ok = self.graph.equal(a, b);
            self.insist(ok, &[a, b], complaint)?;
        }
        let unsteadiness = |size: Id| (self.graph[size].free.len(), self.graph[size].known.is_none());
        let is_steadier = unsteadiness(b) < unsteadiness(a);
        // A size that the data gave does not become a 1 that stretches.
        Ok(if is_steadier && !self.stretches(b) { b } else { a })
    }

    /// An index that is in range even where a check of sizes has failed.
    pub fn confine(&mut self, index: Id, size: Id) -> Id {
        let is_own = matches!(self.graph[index].op, Op::Param(ParamKind::Index, _))
            && self.graph.same_size(self.graph.extent(index), size);
        if is_own { index } else { self.graph.binary(Binary::Confine, index, size) }
    }

    /// The value with its first axes given the sizes that they have been held to.
    pub fn conform(&mut self, value: &Value, shape: &[Id]) -> Value {
        let is_same = self.graph.same_shape(&self.shape(value)[..shape.len()], shape);
        if is_same { value.clone() } else { self.with_shape(value, shape) }
    }

    /// Like [`Self::conform`], with these very nodes for sizes, where the value's own may depend on more.
    pub fn with_shape(&mut self, value: &Value, shape: &[Id]) -> Value {
        let own = self.shape(value);
        if own[..shape.len()] == *shape {
            return value.clone();
        }
        let binders = self.graph.new_indices(shape);
        let indices: Vec<Id> = binders.iter().zip(own).map(|(&index, size)| self.confine(index, size)).collect();
        self.reindex(value, &binders, &indices)
    }

    /// Every size that comes from data is known late, so a 1 that is known is one that the program made.
    pub fn stretches(&self, size: Id) -> bool {
        self.graph.known_int(size) == Some(1)
    }

    /// The shape in which several line up, from the right.
    pub fn broadcast(&mut self, shapes: &[Vec<Id>]) -> Checked<Vec<Id>> {
        let mut common: Vec<Id> = Vec::new();
        for shape in shapes {
            let earlier = common.clone();
            common.splice(0..0, shape[..shape.len().saturating_sub(earlier.len())].iter().copied());
            for (axis, &size) in (0..common.len()).rev().zip(shape.iter().rev()) {
                if self.stretches(common[axis]) {
                    common[axis] = size;
                } else if !self.stretches(size) && common[axis] != size {
                    let help = match earlier.len().max(shape.len()) {
                        1 => {
                            "arrays combine element by element; `x[:, newaxis]` pairs each with every other".to_owned()
                        }
                        _ => format!(
                            "the shapes {} and {} line up from the right, and only an axis that the program made 1 \
                             stretches, as in `x[:, newaxis]`",
                            self.shape_name(&earlier),
                            self.shape_name(shape)
                        ),
                    };
                    let complaint = Complaint::new(&["the sizes ", " and ", " do not agree"]).help(&help);
                    common[axis] = self.agree(common[axis], size, complaint)?;
                }
            }
        }
        Ok(common)
    }

    /// Where to read an array of `shape` that was lined up with the last of `indices`.
    pub fn stretch(&mut self, shape: &[Id], indices: &[Id]) -> Vec<Id> {
        let pairs = shape.iter().zip(&indices[indices.len() - shape.len()..]);
        pairs
            .map(|(&size, &index)| if self.stretches(size) { self.graph.int(0) } else { self.confine(index, size) })
            .collect()
    }

    /// The value with shapes that do not depend on `indices`. They must be the same wherever `when` holds.
    pub fn rectangular(&mut self, value: &Value, indices: &[Id], when: Id) -> Checked<Value> {
        value.try_map(0, &mut |tensor| {
            let mut shape = self.graph.shape(tensor.re);
            for size in &mut shape {
                if self.graph[*size].depends_on_any(indices) {
                    *size = self.common_size(*size, indices, when)?;
                }
            }
            Ok(self.with_shape(&tensor.into(), &shape))
        })
    }

    fn common_size(&mut self, size: Id, indices: &[Id], when: Id) -> Checked<Id> {
        const HELP: &str = "an array is rectangular: reduce each item to one size, or pad it";
        let zero = self.graph.int(0);
        let is_index = |atom: &Id| indices.contains(atom) && self.graph.known_int(self.graph.extent(*atom)) > Some(1);
        if self.graph.polynomial(size).atoms().iter().any(is_index) && self.known_bool(when) == Some(true) {
            return self.refuse("the size of this array changes from one item to the next", HELP);
        }
        let counted = self.graph.select(when, size, zero);
        let greatest = self.graph.fold(Monoid::Max, indices, counted);
        let common = self.graph.with(Binary::Max, greatest, 0);
        let ok = self.graph.equal(size, common);
        let complaint = Complaint::new(&["one item has size ", " and another ", ""]).help(HELP);
        self.within(indices, |this| this.assuming(when, |this| this.require(ok, &[size, common], complaint)));
        Ok(common)
    }
}
