//! How a card multiplies for attention and in what tiles, and the source of that kernel.

use crate::attention::{Attention, Band, CHUNK_BYTES};
use crate::cuda::headers::{BASICS, HOPPER};
use crate::device::KernelSource;
use crate::scalar::Scalar;

const MERGE_THREADS: u32 = 128;
/// The most columns of results that fit a block's registers. Further ones take other blocks.
const MAX_SLICE: usize = 128;

/// What does the two products. Each has a file of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Plain,
    Wide,
    Warp,
    Warpgroup,
}

#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    attention: Attention,
    architecture: u32,
    engine: Engine,
    /// Whether the kernel takes no short cut.
    is_exact: bool,
    warps: usize,
    keys: usize,
    stages: usize,
}

impl Tiling {
    pub fn fastest(attention: &Attention, architecture: u32) -> Tiling {
        // Elsewhere three products in TF32 are slower than one in `f32`, and `f64` has no tensor cores worth the name.
        let is_for_computing = matches!(architecture, 80 | 90 | 100);
        let engine = match attention.element {
            _ if architecture < 80 => Engine::Plain,
            Scalar::F32 | Scalar::F64 if is_for_computing => Engine::Wide,
            Scalar::F32 | Scalar::F64 => Engine::Plain,
            _ if architecture == 90 && !attention.is_short => Engine::Warpgroup,
            _ => Engine::Warp,
        };
        let is_narrow = attention.depth.max(attention.width) * attention.element.bytes() <= 128;
        let (warps, keys) = match engine {
            Engine::Warpgroup => (8, if attention.depth <= 128 { 128 } else { 64 }),
            Engine::Warp => (4, 64),
            // Only the first warp would have queries, and small blocks share a multiprocessor.
            _ if attention.has_few_queries => (1, if is_narrow { 32 } else { 16 }),
            _ => (4, if is_narrow { 64 } else { 32 }),
        };
        Tiling { attention: *attention, architecture, engine, is_exact: false, warps, keys, stages: 2 }.fitted()
    }

    /// The kernel that follows this one, if this one can have doubts.
    pub fn exact(&self) -> Option<Tiling> {
        let exact = Tiling { engine: Engine::Plain, is_exact: true, warps: 4, keys: 16, stages: 1, ..*self };
        self.checks().then(|| exact.fitted())
    }

    fn checks(&self) -> bool {
        let attention = &self.attention;
        let splits_numbers = self.engine == Engine::Wide && attention.element == Scalar::F32;
        !self.is_exact && (splits_numbers || attention.can_skip() || !attention.is_shifted)
    }

    /// Shrinks the tiles until a block has room for them.
    fn fitted(mut self) -> Tiling {
        let kilobytes = match self.architecture {
            70 | 72 => 96,
            75 => 64,
            80 | 87 => 163,
            90 | 100 | 103 => 227,
            _ => 99,
        };
        while self.shared_bytes() > kilobytes << 10 {
            match self {
                Tiling { keys: 32.., .. } => self.keys /= 2,
                Tiling { stages: 2, .. } => self.stages = 1,
                Tiling { warps: 2.., .. } => self.warps /= 2,
                _ => self.keys /= 2,
            }
        }
        self
    }

    fn slice(&self) -> usize {
        let unit = match self.engine {
            Engine::Plain | Engine::Wide => 8,
            Engine::Warp => 16,
            Engine::Warpgroup => 64,
        };
        let width = self.attention.width;
        width.div_ceil(width.div_ceil(MAX_SLICE)).next_multiple_of(unit)
    }

    /// The bytes of a row of keys and of values in shared memory. The gaps keep the lanes in different banks.
    fn pitches(&self) -> [usize; 2] {
        let bytes = self.attention.element.bytes();
        let [key, value] = [self.attention.depth, self.slice()].map(|columns| columns.next_multiple_of(16) * bytes);
        match self.engine {
            Engine::Wide if bytes == 4 => [key | 64, value + 16],
            Engine::Plain | Engine::Wide => [key + 16, value + 16],
            Engine::Warp | Engine::Warpgroup => [key, value].map(|row| row.next_multiple_of(128)),
        }
    }

    fn value_stages(&self) -> usize {
        self.stages + usize::from(self.engine == Engine::Warpgroup)
    }

    fn shared_bytes(&self) -> usize {
        let [key, value] = self.pitches();
        (self.queries() + self.stages * self.keys) * key + self.value_stages() * self.keys * value
    }

    fn queries(&self) -> usize {
        16 * self.warps
    }

    /// The blocks that cover one item of the batch.
    pub fn blocks(&self, queries: u64) -> u64 {
        queries.div_ceil(self.queries() as u64) * self.attention.width.div_ceil(self.slice()) as u64
    }

    /// About how many blocks the largest cards run at once.
    pub fn blocks_to_fill(&self) -> u64 {
        132 * if self.attention.has_few_queries { 4 } else { 8 / self.warps as u64 }
    }

    pub fn source(&self) -> KernelSource {
        let (attention, engine) = (&self.attention, self.engine);
        let is_swizzled = matches!(engine, Engine::Warp | Engine::Warpgroup);
        let [key_pitch, value_pitch] = if is_swizzled { [0, 0] } else { self.pitches() };
        let numbers = [
            ("DEPTH", attention.depth.next_multiple_of(CHUNK_BYTES / attention.element.bytes())),
            ("SLICE", self.slice()),
            ("WARPS", self.warps),
            ("KEYS", self.keys),
            ("KEY_STAGES", self.stages),
            ("VALUE_STAGES", self.value_stages()),
            ("KEY_PITCH", key_pitch),
            ("VALUE_PITCH", value_pitch),
        ];
        let choices = [
            ("IS_DOUBLE", attention.element == Scalar::F64),
            ("IS_SHIFTED", attention.is_shifted),
            ("HAS_BAND", attention.band.is_some()),
            ("BAND_ENDS_SUM", attention.band == Some(Band::EndsSum)),
            ("HAS_MASK", attention.hides_where.is_some()),
            ("HIDES_WHERE", attention.hides_where == Some(true)),
            ("HAS_BIAS", attention.bias.is_some()),
            ("KEEPS_PRODUCT", attention.hidden.keeps_product),
            ("KEEPS_BIAS", attention.hidden.keeps_bias),
            ("SKIPS", attention.can_skip()),
            ("CHECKS", self.checks()),
            ("EXACT", self.is_exact),
        ];
        let mut text = self.prelude();
        let settings = numbers.into_iter().chain(choices.map(|(name, holds)| (name, usize::from(holds))));
        text.extend(settings.map(|(name, value)| format!("#define {name} {value}\n")));
        text += &format!("#define FILL {:#x}ull\n", attention.hidden.fill);
        text += &format!("#define BIAS {}\n", attention.bias.unwrap_or(attention.real()));
        text.extend([include_str!("tiles.cuh"), include_str!("softmax.cuh")]);
        text.extend(is_swizzled.then_some(include_str!("halves.cuh")));
        text.extend((engine == Engine::Warpgroup).then_some(HOPPER));
        text += match engine {
            Engine::Plain => include_str!("plain.cuh"),
            Engine::Wide => include_str!("wide.cuh"),
            Engine::Warp => include_str!("warp.cuh"),
            Engine::Warpgroup => include_str!("warpgroup.cuh"),
        };
        text.extend((engine != Engine::Warpgroup).then_some(include_str!("sweep.cuh")));
        text += include_str!("attend.cuh");
        KernelSource::new("attend", text, 32 * self.warps as u32, 1)
    }

    pub fn merge_source(&self) -> KernelSource {
        KernelSource::new("merge", self.prelude() + include_str!("merge.cuh"), MERGE_THREADS, MERGE_THREADS)
    }

    fn prelude(&self) -> String {
        let Attention { element, rounding, result, width, .. } = self.attention;
        format!(
            "#define ARCHITECTURE {}\n#define ELEMENT {element}\n#define REAL {}\n#define ROUNDING {rounding}\n\
             #define RESULT {result}\n#define WIDTH {width}\n{BASICS}{}",
            self.architecture,
            self.attention.real(),
            include_str!("types.cuh"),
        )
    }
}
