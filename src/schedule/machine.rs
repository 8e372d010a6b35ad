//! The figures by which schedules differ between targets. None depends on the number of cores, so neither do results.

use super::Target;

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
};

impl Machine {
    pub fn of(target: Target) -> &'static Machine {
        match target {
            Target::Cpu => &CPU,
            Target::Gpu => &GPU,
        }
    }

    pub fn is_gpu(&self) -> bool {
        self.target == Target::Gpu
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
        let count = count.clamp(1.0, most.into()).ceil() as u32;
        if self.is_gpu() { count.next_power_of_two().max(16) } else { count.next_multiple_of(16) }
    }
}

/// The least power of two that is not under `value`.
pub fn power_of_two(value: f64) -> f64 {
    value.max(1.0).log2().ceil().exp2()
}
