//! What surrounds a kernel's statements: its signature, its place in the grid, and its arrays.

use shimmer_runtime::scalar::Scalar;

use super::expression::type_name;
use super::latency;
use crate::codegen::facts::holds;
use crate::codegen::text::{Text, memory_name};
use crate::kernel::{Expr, Kernel, Memory, Stmt};

pub const WARP: u32 = 32;
/// The most `Combine`s in a row that share one barrier.
pub const EXCHANGE_SLOTS: usize = 8;
/// The size of a block of packed groups: small, so that few groups still spread over the whole GPU.
const PACKED_THREADS: u32 = 128;
/// A kernel that needs more shared memory than this must ask for it at each launch.
const STATIC_SHARED_BYTES: u64 = 48 * 1024;
const SHARED_ALIGNMENT: u64 = 16;

pub struct Frame<'a> {
    kernel: &'a Kernel,
    has_barrier: bool,
    has_exchange: bool,
}

/// An array in shared memory.
struct Shared {
    name: String,
    element: Scalar,
    bytes: u64,
}

impl<'a> Frame<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let has_barrier = holds(&kernel.body, |statement| matches!(statement, Stmt::Barrier));
        let combines = holds(&kernel.body, |statement| matches!(statement, Stmt::Combine(..)));
        Frame { kernel, has_barrier, has_exchange: kernel.is_team() || (combines && kernel.lanes > WARP) }
    }

    pub fn groups_per_block(&self) -> u32 {
        let needs_own_block = self.has_barrier || self.kernel.locals.iter().any(|local| local.shared);
        match self.kernel.lanes {
            lanes @ 2..=WARP if !needs_own_block => PACKED_THREADS / lanes,
            _ => 1,
        }
    }

    pub fn asks_for_room(&self) -> bool {
        holds(&self.kernel.body, |statement| matches!(statement, Stmt::Let(_, Expr::Room(_))))
    }

    pub fn threads_per_block(&self) -> u32 {
        self.kernel.lanes * self.groups_per_block()
    }

    /// Writes all that comes before the first statement, and leaves the function open.
    pub fn open(&self, name: &str, text: &mut Text) {
        let shared = self.shared_arrays();
        let shared_bytes: u64 = shared.iter().map(|array| array.bytes).sum();
        let is_dynamic = shared_bytes > STATIC_SHARED_BYTES || self.asks_for_room();
        if is_dynamic {
            // The runtime reads this from the module.
            text.line(format!("__constant__ u64 dynamic_shared_bytes = {shared_bytes};\n"));
        }
        self.signature(name, text);
        self.position(text);
        declare_shared(&shared, is_dynamic, text);
        if self.has_exchange {
            let warps = self.kernel.lanes / WARP;
            let boards = format!("reinterpret_cast<u64 (*)[{EXCHANGE_SLOTS}][{warps}]>(boards)");
            text.line(match self.kernel.is_team() {
                true => format!("Team<{warps}, {EXCHANGE_SLOTS}> exchange{{{{{boards}}}, totals, meeting}};"),
                false => format!("Exchange<{warps}, {EXCHANGE_SLOTS}> exchange{{{boards}}};"),
            });
        }
        for (number, local) in (0..).zip(&self.kernel.locals).filter(|(_, local)| !local.shared) {
            let name = memory_name(Memory::Local(number));
            text.line(format!("{} {name}[{}];", type_name(local.element), local.len.max(1)));
        }
    }

    fn signature(&self, name: &str, text: &mut Text) {
        let buffers = (0..).zip(&self.kernel.buffers).map(|(number, buffer)| {
            let (element, name) = (type_name(buffer.element), memory_name(Memory::Buffer(number)));
            match buffer.written {
                false => format!("const {element}* __restrict__ {name}"),
                // `__restrict__` would let the compiler move accesses across the barrier.
                true if self.has_barrier => format!("{element}* {name}"),
                true => format!("{element}* __restrict__ {name}"),
            }
        });
        let scalars = self.kernel.scalars.iter().enumerate();
        let scalars = scalars.map(|(number, &ty)| format!("const {} scalar{number}", type_name(ty)));
        let hidden = "struct Record* record, const i64 first_group, const i64 end_group".to_owned();
        let meeting = self.kernel.is_team().then(|| "Meeting* meeting".to_owned());
        let parameters: Vec<String> = [hidden].into_iter().chain(buffers).chain(scalars).chain(meeting).collect();

        let threads = self.threads_per_block();
        let resident = latency::resident_threads(self.kernel).map(|resident| (resident / threads).clamp(1, 16));
        // A block that has its multiprocessor to itself may have all the registers too.
        let is_alone = self.kernel.is_team() || self.asks_for_room();
        let blocks = if is_alone { Some(1) } else { resident }.map(|blocks| format!(", {blocks}"));
        text.line(format!(
            "extern \"C\" __global__ void __launch_bounds__({threads}{}) {name}(",
            blocks.unwrap_or_default()
        ));
        text.line(format!("    {}", parameters.join(",\n    ")));
        text.open(")");
    }

    fn position(&self, text: &mut Text) {
        let lanes = self.kernel.lanes;
        if self.kernel.is_team() {
            let team = format!("Team<{}, {EXCHANGE_SLOTS}>", lanes / WARP);
            return text.line(format!("const i32 lane = {team}::lane(), lanes = {team}::lanes();"));
        }
        // The remainder also tells the compiler the range of `lane`, which settles most bounds tests.
        text.line(format!("const i32 lane = threadIdx.x % {lanes};"));
        match self.groups_per_block() {
            1 => text.line("const i64 group = first_group + blockIdx.x;"),
            groups => {
                text.line(format!(
                    "const i64 group = first_group + i64(blockIdx.x) * {groups} + threadIdx.x / {lanes};"
                ));
                text.line("if (group >= end_group) return;");
            }
        }
    }

    fn shared_arrays(&self) -> Vec<Shared> {
        // Whole multiples of the alignment also leave room for an atomic on the word around the last byte.
        let array = |name, element: Scalar, len: u64| Shared {
            name,
            element,
            bytes: (len.max(1) * element.bytes() as u64).next_multiple_of(SHARED_ALIGNMENT),
        };
        let locals = (0..).zip(&self.kernel.locals).filter(|(_, local)| local.shared);
        let locals =
            locals.map(|(number, local)| array(memory_name(Memory::Local(number)), local.element, local.len.into()));
        let board_len = EXCHANGE_SLOTS as u64 * u64::from(self.kernel.lanes / WARP);
        let boards = self.has_exchange.then(|| array("boards".to_owned(), Scalar::U64, 2 * board_len));
        let totals = self.kernel.is_team().then(|| array("totals".to_owned(), Scalar::U64, EXCHANGE_SLOTS as u64));
        locals.chain(boards).chain(totals).collect()
    }
}

fn declare_shared(arrays: &[Shared], is_dynamic: bool, text: &mut Text) {
    if is_dynamic {
        text.line(format!("extern __shared__ __align__({SHARED_ALIGNMENT}) u8 arena[];"));
    }
    let mut offset = 0;
    for Shared { name, element, bytes } in arrays {
        let (ty, len) = (type_name(*element), bytes / element.bytes() as u64);
        if is_dynamic {
            text.line(format!("{ty}* const {name} = reinterpret_cast<{ty}*>(arena + {offset});"));
        } else {
            text.line(format!("__shared__ __align__({SHARED_ALIGNMENT}) {ty} {name}[{len}];"));
        }
        offset += bytes;
    }
}
