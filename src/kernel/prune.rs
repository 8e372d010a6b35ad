//! Removes the statements whose results nothing reads.

use super::{Block, Kernel, Reg, Stmt, walk};

impl Kernel {
    pub fn prune(&mut self) {
        let mut reads = vec![0; self.registers.len()];
        walk(&self.body, &mut |statement| statement.operands().iter().for_each(|reg| reads[reg.0 as usize] += 1));
        prune(&mut self.body, &mut reads);
    }
}

/// Goes backward, so that one pass removes a whole chain.
fn prune(block: &mut Block, reads: &mut [u32]) {
    block.reverse();
    block.retain_mut(|statement| {
        let is_unread = |reg: &Reg| reads[reg.0 as usize] == 0;
        let is_dead = match statement {
            Stmt::Let(reg, _) => is_unread(reg),
            Stmt::Load(regs, _) => regs.iter().all(is_unread),
            Stmt::If { then: first, otherwise: second, .. } | Stmt::While { head: first, body: second, .. } => {
                prune(second, reads);
                prune(first, reads);
                false
            }
            Stmt::For { body, .. } | Stmt::Across { body, .. } => {
                prune(body, reads);
                body.is_empty()
            }
            _ => false,
        };
        if is_dead {
            statement.operands().iter().for_each(|reg| reads[reg.0 as usize] -= 1);
        }
        !is_dead
    });
    block.reverse();
}
