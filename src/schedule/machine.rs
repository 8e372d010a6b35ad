//! The figures by which schedules differ between targets. None depends on the number of cores, so neither do results.

use shimmer_runtime::scalar::{Monoid, Scalar};
use shimmer_runtime::wgsl;

use super::Target;
use crate::kernel::{Kernel, Stmt, walk};

pub struct Machine {
    pub target: Target,
    /// The lanes of an ordinary group.
    pub lanes: u32,
    /// The bytes that one lane can load at once.
    pub packet_bytes: usize,
    /// How many groups keep the machine busy.
    pub groups_to_fill: f64,
    /// How many lanes do, when each has a long reduction of its own.
    pub lanes_to_fill: f64,
    /// Less work than this does not repay starting a group.
    pub group_work: f64,
    /// The most terms or elements that one group takes.
    pub max_chunk: f64,
    /// A shorter reduction is not worth sharing among lanes.
    pub min_shared_length: f64,
    /// With fewer rows than this, lanes share each row's reduction.
    pub few_rows: f64,
    /// The terms that one lane scans, in a long scan.
    pub scan_chunk: i64,
    /// The most copies of a histogram that groups fill apart.
    pub histogram_copies: f64,
    /// The most elements of a row that one lane keeps between passes.
    pub kept_per_lane: i64,
    /// A loop whose turn is less work than this runs whole on one CPU lane, and starts no kernels.
    pub serial_turn_work: f64,
    /// The fewest and the most lanes of a group that has several.
    pub least_lanes: u32,
    pub most_lanes: u32,
    /// The bytes of shared memory that any kernel can have, and the room that an element takes there at least.
    pub shared_bytes: usize,
    pub shared_element_bytes: usize,
    /// Whether a kernel can ask for more than that, as windows do.
    pub has_large_shared: bool,
    /// The most blocks that a team spans.
    pub team_blocks: f64,
    /// The most turns that a lane takes in all, in a kernel that runs a whole loop.
    pub most_turns: f64,
}

const CPU: Machine = Machine {
    target: Target::Cpu,
    lanes: 512,
    packet_bytes: 0,
    groups_to_fill: 64.0,
    lanes_to_fill: 4096.0,
    group_work: 131_072.0,
    max_chunk: 262_144.0,
    min_shared_length: 48.0,
    few_rows: 32.0,
    // Not a power of two, so that the lanes' streams do not meet in one set of the cache.
    scan_chunk: 72,
    histogram_copies: 16.0,
    kept_per_lane: 32,
    serial_turn_work: 400.0,
    least_lanes: 16,
    most_lanes: 1024,
    shared_bytes: 0,
    shared_element_bytes: 1,
    has_large_shared: false,
    team_blocks: 1.0,
    most_turns: f64::INFINITY,
};

const GPU: Machine = Machine {
    target: Target::Gpu,
    lanes: 256,
    packet_bytes: 16,
    groups_to_fill: 2048.0,
    lanes_to_fill: 131_072.0,
    group_work: 16_384.0,
    max_chunk: 32_768.0,
    min_shared_length: 32.0,
    few_rows: 256.0,
    scan_chunk: 16,
    histogram_copies: 128.0,
    kept_per_lane: 32,
    serial_turn_work: 4000.0,
    least_lanes: 16,
    most_lanes: 1024,
    shared_bytes: 44 << 10,
    shared_element_bytes: 1,
    has_large_shared: true,
    team_blocks: 256.0,
    most_turns: f64::INFINITY,
};

const PORTABLE: Machine = Machine {
    target: Target::Portable,
    // Small groups do not share a block, and would leave most of a subgroup idle.
    least_lanes: 32,
    most_lanes: wgsl::MOST_LANES,
    // The rest is where subgroups combine their values.
    shared_bytes: wgsl::SHARED_BYTES - (1 << 10),
    shared_element_bytes: 4,
    has_large_shared: false,
    team_blocks: 1.0,
    // A GPU that also drives a screen stops a kernel that takes seconds, and lavapipe one that takes 65,535 turns.
    most_turns: 32_768.0,
    ..GPU
};

impl Machine {
    pub fn of(target: Target) -> &'static Machine {
        match target {
            Target::Cpu => &CPU,
            Target::Gpu => &GPU,
            Target::Portable => &PORTABLE,
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.target.is_gpu()
    }

    /// The bytes that an array takes in shared memory.
    pub fn shared_size(&self, element: Scalar, len: usize) -> usize {
        len.saturating_mul(element.bytes().max(self.shared_element_bytes))
    }

    /// What the kernel's shared arrays leave of that memory, unless they take more than there is.
    pub fn shared_room(&self, kernel: &Kernel) -> Option<usize> {
        let shared = kernel.locals.iter().filter(|local| local.shared);
        self.shared_bytes.checked_sub(shared.map(|local| self.shared_size(local.element, local.len as usize)).sum())
    }

    /// Whether the target can run the kernel. Metal has no atomics on 64 bits, and only a few can be made of two on 32.
    pub fn can_run(&self, kernel: &Kernel) -> bool {
        let mut has_atomics = true;
        walk(&kernel.body, &mut |statement| {
            if let Stmt::Accumulate(monoid, place, _) = statement {
                let element = kernel.element_of(place.memory);
                has_atomics &= element.bytes() < 8
                    || (element.is_integer() && matches!(monoid, Monoid::Add | Monoid::And | Monoid::Or));
            }
        });
        self.target != Target::Portable || (has_atomics && self.shared_room(kernel).is_some())
    }

    /// The work of one group, in a launch with this much. Cores that wait for a launch take even small shares of it.
    pub fn share_of(&self, work: f64) -> f64 {
        let least = if self.is_gpu() { self.group_work } else { self.group_work / 8.0 };
        (work / self.groups_to_fill).clamp(least, self.group_work)
    }

    /// How many neighbouring elements of this size one lane loads at once.
    pub fn packet(&self, element_bytes: usize) -> i64 {
        (self.packet_bytes / element_bytes).clamp(1, 4) as i64
    }

    /// The fewest lanes that the target allows and that cover `count`, up to `most`.
    pub fn lanes_for(&self, count: f64, most: u32) -> u32 {
        let count = count.clamp(1.0, most.min(self.most_lanes).into()).ceil() as u32;
        if self.is_gpu() { count.next_power_of_two().max(self.least_lanes) } else { count.next_multiple_of(16) }
    }
}

/// The least power of two that is not under `value`.
pub fn power_of_two(value: f64) -> f64 {
    value.max(1.0).log2().ceil().exp2()
}
