//! Finds the registers and private arrays that may differ between the lanes that can see them.

use rustc_hash::FxHashMap;

use crate::kernel::{Block, Kernel, Memory, Reg, Stmt, walk};

pub struct Variance {
    registers: Vec<bool>,
    locals: Vec<bool>,
}

impl Variance {
    pub fn of(kernel: &Kernel) -> Self {
        let registers = vec![false; kernel.registers.len()];
        let found = Variance { registers, locals: vec![false; kernel.locals.len()] };
        let (depths, mut mentions) = (vec![0; kernel.registers.len()], vec![0; kernel.registers.len()]);
        walk(&kernel.body, &mut |statement| {
            mentioned(statement).for_each(|register| mentions[register.0 as usize] += 1)
        });
        let mut search = Search { kernel, found, depths, mentions, changed: kernel.lanes > 1 };
        while std::mem::take(&mut search.changed) {
            search.block(&kernel.body, 0);
        }
        search.found
    }

    pub fn varies(&self, register: Reg) -> bool {
        self.registers[register.0 as usize]
    }

    /// Whether each lane needs its own copy of the memory.
    pub fn is_interleaved(&self, memory: Memory) -> bool {
        matches!(memory, Memory::Local(local) if self.locals[local as usize])
    }
}

/// The registers that the statement itself reads or sets.
fn mentioned(statement: &Stmt) -> impl Iterator<Item = Reg> {
    statement.operands().into_iter().chain(if let Stmt::Set(variable, _) = statement { Some(*variable) } else { None })
}

struct Search<'a> {
    kernel: &'a Kernel,
    found: Variance,
    /// For each variable, the depth of its definition.
    depths: Vec<u32>,
    /// How often the kernel reads or sets each register.
    mentions: Vec<u32>,
    changed: bool,
}

impl Search<'_> {
    fn mark(&mut self, register: Reg, varies: bool) {
        if varies && !self.found.varies(register) {
            self.found.registers[register.0 as usize] = true;
            self.changed = true;
        }
    }

    /// `depth` counts the statements around the block that only some lanes may enter.
    fn block(&mut self, block: &Block, depth: u32) {
        let mut variables = Vec::new();
        for statement in block {
            match *statement {
                Stmt::Var(variable, _) => variables.push(variable),
                Stmt::While { condition, .. } if self.found.varies(condition) => {
                    self.move_into(statement, &variables, depth + 1);
                }
                _ => {}
            }
            self.statement(statement, depth);
        }
    }

    /// A lane that has left a loop never again sees a variable that only the loop uses, such as its counter. So the
    /// variable is as good as defined inside.
    fn move_into(&mut self, repeat: &Stmt, variables: &[Reg], depth: u32) {
        let mut inside = FxHashMap::<Reg, u32>::default();
        for block in repeat.blocks() {
            walk(block, &mut |statement| {
                mentioned(statement).for_each(|register| *inside.entry(register).or_default() += 1)
            });
        }
        for variable in
            variables.iter().filter(|&variable| inside.get(variable) == Some(&self.mentions[variable.0 as usize]))
        {
            self.depths[variable.0 as usize] = depth;
        }
    }

    fn statement(&mut self, statement: &Stmt, depth: u32) {
        let operand_varies = statement.operands().into_iter().any(|operand| self.found.varies(operand));
        match statement {
            Stmt::Let(register, _) => self.mark(*register, operand_varies),
            Stmt::Var(variable, _) => {
                self.depths[variable.0 as usize] = depth;
                self.mark(*variable, operand_varies);
            }
            Stmt::Set(variable, _) => self.mark(*variable, operand_varies || depth > self.depths[variable.0 as usize]),
            Stmt::Load(registers, place) => {
                let varies = operand_varies || place.stride != 0 || self.found.is_interleaved(place.memory);
                registers.iter().for_each(|&register| self.mark(register, varies));
            }
            Stmt::Store(place, _) => {
                if let Memory::Local(local) = place.memory
                    && !self.kernel.locals[local as usize].shared
                    && (operand_varies || depth > 0)
                {
                    self.changed |= !std::mem::replace(&mut self.found.locals[local as usize], true);
                }
            }
            Stmt::Across { index, body, .. } => {
                self.mark(*index, true);
                self.block(body, depth + 1);
            }
            Stmt::If { .. } | Stmt::For { .. } | Stmt::While { .. } => {
                statement.blocks().into_iter().for_each(|inner| self.block(inner, depth + u32::from(operand_varies)));
            }
            Stmt::Accumulate(..) | Stmt::Combine(..) | Stmt::Barrier | Stmt::Fail { .. } => {}
        }
    }
}
