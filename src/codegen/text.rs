//! Indented lines of C++ or WGSL, and the names in them.

use crate::kernel::{Memory, Reg};

pub fn register_name(register: Reg) -> String {
    format!("r{}", register.0)
}

pub fn memory_name(memory: Memory) -> String {
    match memory {
        Memory::Buffer(buffer) => format!("buffer{buffer}"),
        Memory::Local(local) => format!("local{local}"),
    }
}

#[derive(Default)]
pub struct Text {
    written: String,
    depth: usize,
}

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.written.extend(std::iter::repeat_n("    ", self.depth));
        self.written.push_str(line.as_ref());
        self.written.push('\n');
    }

    /// Writes `head {`, and indents what follows.
    pub fn open(&mut self, head: impl AsRef<str>) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
    }

    pub fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    pub fn finish(self) -> String {
        self.written
    }
}
