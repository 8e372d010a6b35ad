//! Puts a barrier wherever one lane may touch an element that another has touched since the last, unless both only read.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Expr, Kernel, Memory, Place, Reg, Stmt, walk};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Access {
    memory: Memory,
    writes: bool,
    /// The length of the runs into which the memory is cut, if the lane with index `i` touches only run `i`.
    own_run: Option<i64>,
}

type Accesses = FxHashSet<Access>;

impl Access {
    fn races_with(self, other: Access) -> bool {
        self.memory == other.memory
            && (self.writes || other.writes)
            && (self.own_run.is_none() || self.own_run != other.own_run)
    }
}

impl Kernel {
    /// For a kernel whose groups keep apart, and in which no lane of an `Across` touches what another lane of it stores.
    pub fn insert_barriers(&mut self) {
        let mut constants = FxHashMap::default();
        walk(&self.body, &mut |statement| {
            if let Stmt::Let(register, Expr::Constant(value)) = *statement {
                constants.insert(register, value.to_int());
            }
        });
        let mut body = std::mem::take(&mut self.body);
        Orderer { kernel: self, constants }.order(&mut body, &mut Accesses::default());
        self.body = body;
    }
}

struct Orderer<'a> {
    kernel: &'a Kernel,
    constants: FxHashMap<Reg, i128>,
}

impl Orderer<'_> {
    /// `recent` holds what may have been touched since the last barrier.
    fn order(&self, block: &mut Block, recent: &mut Accesses) {
        for mut statement in std::mem::take(block) {
            match &mut statement {
                Stmt::Barrier => recent.clear(),
                Stmt::If { then, otherwise, .. } => {
                    let mut other = recent.clone();
                    self.order(then, recent);
                    self.order(otherwise, &mut other);
                    recent.extend(other);
                }
                Stmt::For { body, .. } => self.order_loop(&mut Block::new(), body, recent),
                Stmt::While { head, body, .. } => self.order_loop(head, body, recent),
                _ => {
                    let accesses = self.accesses(&statement);
                    if accesses.iter().any(|access| recent.iter().any(|&earlier| access.races_with(earlier))) {
                        block.push(Stmt::Barrier);
                        recent.clear();
                    }
                    recent.extend(accesses);
                }
            }
            block.push(statement);
        }
    }

    /// Goes round until the start of a turn has met all that the turn before can leave.
    fn order_loop(&self, head: &mut Block, body: &mut Block, recent: &mut Accesses) {
        let mut at_start = recent.clone();
        loop {
            recent.clone_from(&at_start);
            self.order(head, recent);
            let mut at_end = recent.clone();
            self.order(body, &mut at_end);
            if at_end.is_subset(&at_start) {
                return;
            }
            at_start.extend(at_end);
        }
    }

    fn accesses(&self, statement: &Stmt) -> Accesses {
        let mut found = Accesses::default();
        let mut note = |statement: &Stmt| match statement {
            Stmt::Load(values, place) => found.extend(self.access(place, values.len(), false)),
            Stmt::Store(place, values) => found.extend(self.access(place, values.len(), true)),
            Stmt::Accumulate(_, place, _) => found.extend(self.access(place, 1, true)),
            _ => {}
        };
        note(statement);
        statement.blocks().into_iter().for_each(|inner| walk(inner, &mut note));
        found
    }

    fn access(&self, place: &Place, count: usize, writes: bool) -> Option<Access> {
        let is_common = match place.memory {
            Memory::Buffer(buffer) => self.kernel.buffers[buffer as usize].written,
            Memory::Local(local) => self.kernel.locals[local as usize].shared,
        };
        let is_within_run = |&start: &i128| start >= 0 && start + count as i128 <= place.stride.into();
        let own_run = self.constants.get(&place.base).is_some_and(is_within_run).then_some(place.stride);
        is_common.then_some(Access { memory: place.memory, writes, own_run })
    }
}

#[cfg(test)]
mod tests {
    use shimmer_runtime::scalar::{Constant, Scalar};

    use super::*;
    use crate::kernel::Buffer;

    const ZERO: Reg = Reg(0);
    const ONE: Reg = Reg(1);

    fn across(body: Block) -> Stmt {
        Stmt::Across { index: Reg(2), turn: Reg(3), count: ONE, body }
    }

    fn at(buffer: u32, base: Reg) -> Place {
        Place { memory: Memory::Buffer(buffer), base, stride: 1 }
    }

    fn copy(to: Place, from: Place) -> Stmt {
        across(vec![Stmt::Load(vec![Reg(4)], from), Stmt::Store(to, vec![Reg(4)])])
    }

    /// For each statement of a loop's body, whether it is a barrier.
    fn barriers_in_loop(body: Block) -> Vec<bool> {
        let constant =
            |register: Reg| Stmt::Let(register, Expr::Constant(Constant::from_int(Scalar::I32, register.0.into())));
        let mut kernel = Kernel {
            buffers: vec![Buffer { element: Scalar::F32, written: true }; 2],
            body: vec![constant(ZERO), constant(ONE), Stmt::For { index: Reg(5), count: ONE, body }],
            ..Kernel::default()
        };
        kernel.insert_barriers();
        kernel.body[2].blocks()[0].iter().map(|statement| *statement == Stmt::Barrier).collect()
    }

    #[test]
    fn lanes_that_keep_to_their_own_elements_never_wait() {
        assert_eq!(barriers_in_loop(vec![copy(at(1, ZERO), at(0, ZERO)), copy(at(0, ZERO), at(1, ZERO))]), [false; 2]);
    }

    #[test]
    fn a_neighbour_is_read_after_it_is_written_and_before_it_is_written_again() {
        let body = vec![copy(at(1, ZERO), at(0, ONE)), copy(at(0, ZERO), at(1, ZERO))];
        assert_eq!(barriers_in_loop(body), [true, false, true, false]);
    }
}
