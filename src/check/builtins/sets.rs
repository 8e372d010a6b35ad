//! Arrays as sets: `unique`, `∪`, `∩`, and `∈` where both sides are long.

use super::{Builtin, Call};
use crate::check::checker::{Checked, Checker};
use crate::check::value::{Group, Operand, Value};
use crate::check::values::Kind;
use crate::ir::{Binary, Id, Scalar};
use crate::syntax::tree::CompareOp;

/// If either side of `∈` has at most this many items, comparing every pair beats a sort.
const FEW: i64 = 64;

pub const TABLE: &[Builtin] = &[Builtin::new("unique", &["x", "axis?"], unique)];

fn unique(checker: &mut Checker, call: &Call) -> Checked<Value> {
    let Some(axis) = call.get(1) else {
        let items = checker.members(&call[0], "unique")?;
        return checker.without_repeats(&items);
    };
    let rank = checker.array_shape(&call[0], "unique")?.len();
    let axis = checker.axis(axis, rank)?;
    // As the one part of a tuple, a whole row is one item.
    let rows = checker.moved_axis(&call[0].value, axis, 0);
    let rows = checker.without_repeats(&Value::Group(Group::new(None, [rows].into(), 1)))?;
    Ok(rows.as_group().map_or(rows.clone(), |rows| checker.moved_axis(&rows.parts[0], 0, axis)))
}

impl Checker<'_> {
    pub fn union(&mut self, left: &Operand, right: &Operand) -> Checked<Value> {
        let sides = self.both_sets(left, right, "∪")?;
        let all = self.joined(&sides, 0)?;
        self.without_repeats(&all)
    }

    /// An item is in both if it comes twice when the distinct items of each are sorted together.
    pub fn intersection(&mut self, left: &Operand, right: &Operand) -> Checked<Value> {
        let sides = self.both_sets(left, right, "∩")?;
        let sides = self.all(&sides, Self::without_repeats)?;
        let all = self.joined(&sides, 0)?;
        let (sorted, index, is_repeat) = self.repeats(&all, false)?;
        let item = self.item(&sorted, &[index]);
        self.gather_where(&[index], is_repeat, &item)
    }

    /// `sought ∈ set` by a sort and a search, where that pays.
    pub fn search_among(&mut self, sought: &Value, set: &Value) -> Option<Checked<Value>> {
        let (items, members) = (sought.as_tensor()?, set.as_tensor()?);
        let is_few = |this: &mut Self, array: &Value| {
            let count = this.graph.product(&this.shape(array));
            this.graph[count].interval.high <= FEW.into()
        };
        // A sort that changes from turn to turn would have to be done inside a kernel.
        let is_fixed = |node: Id| self.graph[node].free.is_empty();
        let is_sorted_once = is_fixed(members.re) && (self.graph[items.re].ty != Scalar::Text || is_fixed(items.re));
        let is_plain = items.im.or(members.im).is_none() && self.common_kind(items, members).is_some();
        if !is_sorted_once
            || !is_plain
            || self.facts.ranges.contains_key(&members.re)
            || is_few(self, sought)
            || is_few(self, set)
        {
            return None;
        }
        Some(self.found_by_search(sought, set))
    }

    fn found_by_search(&mut self, sought: &Value, set: &Value) -> Checked<Value> {
        let set = self.flattened(set);
        let (sorted, length) = (self.sorted(&set)?, self.shape(&set)[0]);
        let places = self.places_in(&sorted, sought, false)?;
        let nearest = self.items_at(&sorted, places.nodes()[0]);
        let is_equal = self.comparison(CompareOp::Equal, sought, &nearest)?;
        let zero = self.graph.int(0);
        let has_members = self.graph.less(zero, length).into();
        self.each_pair(&is_equal, &has_members, |this, a, b| this.bitwise(Binary::And, "∈", a, b))
    }

    /// The vector of the items of an array or a tuple.
    fn members(&mut self, operand: &Operand, user: &str) -> Checked<Value> {
        let array = match &operand.value {
            Value::Group(tuple) if tuple.rank == 0 && tuple.names.is_none() => self.stack(&tuple.parts)?,
            _ => self.array_shape(operand, user).map(|_| operand.value.clone())?,
        };
        Ok(self.flattened(&array))
    }

    fn both_sets(&mut self, left: &Operand, right: &Operand, symbol: &str) -> Checked<Vec<Value>> {
        let sides = self.all([left, right], |this, side| this.members(side, symbol))?;
        self.unify_all(&sides, &format!("the sides of `{symbol}`"))
    }

    fn without_repeats(&mut self, items: &Value) -> Checked<Value> {
        let (sorted, index, is_repeat) = self.repeats(items, true)?;
        let (is_new, item) = (self.graph.not(is_repeat), self.item(&sorted, &[index]));
        self.gather_where(&[index], is_new, &item)
    }

    /// The items in order, an index over them, and whether the one there equals the one before.
    fn repeats(&mut self, items: &Value, nan_is_one_value: bool) -> Checked<(Value, Id, Id)> {
        let (sorted, length) = (self.sorted(items)?, self.shape(items)[0]);
        let index = self.graph.new_index(length);
        let before = self.graph.with(Binary::Sub, index, 1);
        let (before, mut is_repeat) = (self.confine(before, length), self.graph.with(Binary::Ne, index, 0));
        for key in self.sort_keys(&sorted)? {
            let ty = Kind::plain(self.graph[key].ty).computed().scalar;
            let [own, other] = [index, before].map(|at| {
                let element = self.graph.index(key, &[at]);
                self.graph.cast(element, ty)
            });
            let mut is_same = self.graph.equal(own, other);
            if nan_is_one_value && ty.is_float() {
                let [own, other] = [own, other].map(|float| self.graph.binary(Binary::Ne, float, float));
                let are_nan = self.graph.and(own, other);
                is_same = self.graph.or(is_same, are_nan);
            }
            is_repeat = self.graph.and(is_repeat, is_same);
        }
        Ok((sorted, index, is_repeat))
    }
}
