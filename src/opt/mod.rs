//! Optimization, from IR to IR.

mod arithmetic;
mod attention;
mod butterflies;
mod chains;
mod counters;
mod filters;
mod fours;
mod fuse;
mod linear;
mod loops;
mod margins;
mod narrow;
mod nest;
mod products;
mod scatters;
mod sites;
mod sorted;
mod specialize;
mod stored;
mod strided;
mod unroll;

pub use fuse::Refusal;
pub use specialize::{Specialization, sizing_leaves};
pub use stored::{Need, Stored};

use crate::ir::{Graph, Id, IdMap, Program, Rule, rewrite, verify};
use crate::source::Span;
use fuse::Fusion;

/// The optimized graph, and what became of each of [`Program::roots`]. At level 0 no two arrays in memory are fused.
pub fn optimize(program: &Program, known: &Specialization, level: u8, for_gpu: bool) -> (Graph, Vec<Id>) {
    let unit = run_passes(program, known, level, for_gpu, &mut Vec::new());
    (unit.graph, unit.roots)
}

/// The arrays that [`optimize`] leaves whole, and why.
pub fn stored_arrays(program: &Program, known: &Specialization, level: u8, for_gpu: bool) -> Vec<Stored> {
    let mut refusals = Vec::new();
    let unit = run_passes(program, known, level, for_gpu, &mut refusals);
    stored::list(&unit.graph, &unit.roots, &refusals)
}

fn run_passes(
    program: &Program,
    known: &Specialization,
    level: u8,
    for_gpu: bool,
    refusals: &mut Vec<(Span, Refusal)>,
) -> Unit {
    let mut unit = Unit { graph: program.graph.clone(), roots: program.roots() };
    unit.verify("check");
    unit.apply("specialize", &mut specialize::Specialize(known));
    // Removing an inner loop's state can leave one of the outer loop's unused.
    while unit.replace("prune loops", loops::prune) {}
    if level > 0 {
        unit.apply("counters", &mut counters::Counters);
        unit.replace("prune loops", loops::prune);
    }
    if for_gpu && level > 0 {
        unit.apply("butterflies", &mut butterflies::Butterflies::default());
    }
    unit.apply("gather", &mut scatters::Gather { maps_updates: false });
    if level > 0 {
        unit.replace("sort keys", sorted::find);
    }
    // Attention is found while even a short contraction is still a sum.
    if level > 0 && attention::is_possible(&unit.graph, &unit.roots) {
        unit.replace("inline views", inline_views);
        unit.replace("find attention", |graph, roots| attention::find(graph, roots, for_gpu));
    }
    unit.apply("unroll", &mut unroll::Unroll);
    unit.apply("write out", &mut linear::WriteOut);
    if level > 0 {
        unit.replace("inline views", inline_views);
        // A round can leave a sum beside another that it is better exchanged with.
        while unit.replace("reorder chains", chains::reorder) {}
    }
    if !known.lacks_blas {
        unit.replace("find products", |graph, roots| products::find(graph, roots, for_gpu));
    }
    let fusion = match level {
        0 => Fusion::WithinKernels,
        // Memory is slower against arithmetic on a GPU, so more is worth computing twice.
        _ => Fusion::All { spare_work: if for_gpu { 32.0 } else { 12.0 } },
    };
    unit.replace("fuse", |graph, roots| fuse::fuse(graph, roots, fusion, refusals));
    if level > 0 {
        if !for_gpu && !known.lacks_blas {
            unit.replace("find thin products", products::find_thin);
        }
        unit.replace("filter in place", filters::find);
        unit.replace("narrow results", narrow::find);
        // Only now is it plain which elements an update reads.
        unit.apply("map updates", &mut scatters::Gather { maps_updates: for_gpu });
        if !for_gpu {
            unit.apply("margins", &mut margins::Margins);
        }
        unit.apply("arithmetic", &mut arithmetic::Arithmetic { for_gpu });
        unit.apply("fours", &mut fours::Fours);
    }
    // Simplifying can free a loop of a parameter, and only then does it get the name that its siblings have.
    unit.apply("rename", &mut ());
    unit
}

fn inline_views(graph: &mut Graph, roots: &[Id]) -> IdMap<Id> {
    fuse::fuse(graph, roots, Fusion::Views, &mut Vec::new())
}

struct Unit {
    graph: Graph,
    roots: Vec<Id>,
}

impl Unit {
    fn apply(&mut self, pass: &str, rule: &mut dyn Rule) {
        self.roots = rewrite(&mut self.graph, &self.roots, rule);
        self.verify(pass);
    }

    /// Runs a pass that first looks at the whole program and lists the nodes to replace. Says whether there were any.
    fn replace(&mut self, pass: &str, find: impl FnOnce(&mut Graph, &[Id]) -> IdMap<Id>) -> bool {
        let mut replacements = find(&mut self.graph, &self.roots);
        if !replacements.is_empty() {
            self.apply(pass, &mut replacements);
        }
        !replacements.is_empty()
    }

    fn verify(&self, pass: &str) {
        if cfg!(debug_assertions)
            && let Err(fault) = verify(&self.graph, &self.roots)
        {
            panic!("`{pass}` broke the IR: {fault}");
        }
    }
}
