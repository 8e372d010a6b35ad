//! Launches: has a kernel written, gives it memory, and falls back on a host loop where no kernel will do.

use shimmer_runtime::plan::{Size, Slot, Step};

use super::Host;
use crate::ir::{Id, IdMap, Loop, Op};
use crate::kernel::{Stmt, walk};
use crate::schedule::finish::Finish;
use crate::schedule::lower::{Launch, Lowering, Passed, Unfit, group_count};
use crate::schedule::machine::Machine;
use crate::schedule::mapping::Mapping;
use crate::schedule::serialize::{is_long_update, serialize};
use crate::schedule::survey::Survey;
use crate::schedule::{Scheduled, Target, team};

/// A GPU takes some hundredths of a second over this.
const LONG_WORK: f64 = 5e11;

/// A kernel that is written, but not yet a step.
struct Written {
    launch: Launch,
    runs_on: Target,
    mapping: Mapping,
}

impl Host {
    pub(super) fn mapping(&mut self, id: Id) -> Mapping {
        if let Some(mapping) = self.mappings.get(&id) {
            return mapping.clone();
        }
        self.choose_mapping(id, self.merge)
    }

    fn choose_mapping(&mut self, id: Id, may_share_loops: bool) -> Mapping {
        let node = self.driver(id);
        let Host { graph, costs, machine, mappings, .. } = self;
        let survey = Survey::of(graph, costs, node);
        let shared = may_share_loops.then(|| team::for_each_row(graph, machine, costs, node, &survey)).flatten();
        let mapping = shared.unwrap_or_else(|| Mapping::choose(graph, machine, node, &survey));
        mappings.insert(id, mapping.clone());
        mapping
    }

    fn write(
        &mut self,
        runs_on: Target,
        mapping: Mapping,
        write: impl FnOnce(Lowering) -> Result<Launch, Unfit>,
    ) -> Option<Written> {
        let (slots, on_accelerator) = (&self.slots, &self.on_accelerator);
        let passed = |id: Id| {
            let in_buffer = runs_on.is_gpu() && on_accelerator.get(&id) == Some(&true);
            slots.contains(id).then_some(if in_buffer { Passed::InBuffer } else { Passed::ByValue })
        };
        let lowering =
            Lowering::new(&mut self.graph, Machine::of(runs_on), mapping.clone(), &passed, &mut self.schedule.failures);
        write(lowering).ok().map(|launch| Written { launch, runs_on, mapping })
    }

    /// Adds the step. `results` has a slot for each buffer that the kernel writes.
    fn launch(&mut self, written: Written, nodes: &[Id], groups: Size, results: &[(Id, Slot)]) {
        let Written { launch: Launch { mut kernel, buffers, scalars, scratch }, runs_on, mapping } = written;
        let mut result_slots: IdMap<Slot> = results.iter().copied().collect();
        result_slots.extend(scratch.into_iter().map(|id| (id, self.allocate(id))));
        let buffers =
            buffers.into_iter().map(|id| result_slots.get(&id).copied().unwrap_or_else(|| self.slot(id))).collect();
        let scalars = scalars.into_iter().map(|id| self.slot(id)).collect();
        let drivers: Vec<Id> = nodes.iter().map(|&id| self.driver(id)).collect();
        let work: Vec<f64> = drivers.iter().map(|&id| self.costs.work(&self.graph, id)).collect();
        let costliest =
            (0..nodes.len()).max_by(|&a, &b| work[a].total_cmp(&work[b])).map_or(nodes[0], |position| nodes[position]);
        let (origin, work, mut is_kernel) = (self.origin(costliest), work.iter().sum(), runs_on.is_gpu());
        walk(&kernel.body, &mut |statement| {
            is_kernel |= matches!(statement, Stmt::For { .. } | Stmt::While { .. } | Stmt::Across { .. })
        });
        // With no work to its name, the interpreter runs a GPU's groups in turn, and so needs no atomics.
        let (runs_on, work) = if Machine::of(runs_on).can_run(&kernel) { (runs_on, work) } else { (Target::Cpu, 0.0) };
        // Integers that were left unwritten could lead a later read out of bounds.
        let writes_floats = kernel.buffers.iter().all(|buffer| !buffer.written || buffer.element.is_float())
            && kernel.locals.iter().all(|local| local.element.is_float());
        kernel.is_long = runs_on == Target::Gpu && work > LONG_WORK && writes_floats && !kernel.is_team();
        self.steps.push(Step::Launch { kernel: self.schedule.kernels.len(), groups, buffers, scalars });
        self.schedule.kernels.push(Scheduled {
            kernel,
            runs_on,
            work,
            is_kernel,
            origin,
            places: self.graph.places_of_work(&[nodes, &drivers].concat()),
            description: mapping.describe(),
        });
    }

    fn record(&mut self, results: &[(Id, Slot)]) {
        results.iter().for_each(|&(id, slot)| self.slots.insert(id, slot));
    }

    fn suits_a_kernel(&self, nodes: &[Id]) -> bool {
        let graph = &self.graph;
        let has_long_update = |id: Id| {
            let lanes = graph[id].binders();
            !lanes.is_empty() && graph.nodes_within(id).into_iter().any(|inner| is_long_update(graph, inner, lanes))
        };
        nodes.iter().all(|&id| matches!(graph[id].op, Op::Scan(_)) || !has_long_update(id))
    }

    fn as_host_loop(&mut self, id: Id) {
        let serial = serialize(&mut self.graph, id);
        let serial = self.compute(&[serial])[0];
        let slot = self.slot(serial);
        self.slots.insert(id, slot);
    }

    /// Scalar code, with any reductions that one group can do.
    pub(super) fn scalars(&mut self, nodes: &[Id], stored: &[Id]) {
        let reductions: Vec<Id> =
            nodes.iter().copied().filter(|&id| matches!(self.graph[id].op, Op::Reduce(_))).collect();
        let mappings = reductions.iter().map(|&id| self.mapping(id));
        let mapping = mappings.max_by_key(|mapping| mapping.lanes).unwrap_or_else(Mapping::serial);
        let runs_on = if self.is_on_accelerator(nodes[0]) { self.machine.target } else { Target::Cpu };
        // A later block may want a reduction too, and must not have to repeat it.
        let stored: Vec<Id> =
            nodes.iter().copied().filter(|id| stored.contains(id) || reductions.contains(id)).collect();
        let write = |lowering: Lowering| lowering.scalars(nodes, &stored);
        match (self.suits_a_kernel(nodes).then(|| self.write(runs_on, mapping, write)).flatten(), nodes) {
            (Some(written), _) => {
                let results: Vec<(Id, Slot)> = stored.iter().map(|&id| (id, self.allocate(id))).collect();
                self.launch(written, nodes, Size::Fixed(1), &results);
                self.record(&results);
            }
            (None, &[reduction]) => self.as_host_loop(reduction),
            (None, _) => nodes.iter().for_each(|&id| self.scalars(&[id], &[id])),
        }
    }

    /// Arrays that one kernel makes.
    pub(super) fn arrays(&mut self, nodes: &[Id]) {
        let mappings: Vec<Mapping> = nodes.iter().map(|&id| self.mapping(id)).collect();
        let mapping = mappings.iter().min_by_key(|mapping| mapping.chunk).unwrap_or(&mappings[0]).clone();
        let arrays: Vec<(Id, Vec<Id>)> =
            nodes.iter().zip(mappings).map(|(&id, mapping)| (id, mapping.lane_shape)).collect();
        let finish = mapping
            .is_scan()
            .then(|| self.finishes.get(&nodes[0]).cloned().unwrap_or_else(|| Finish::plain(&mut self.graph, nodes[0])));
        let write = |lowering: Lowering| match finish {
            Some(finish) => lowering.scan(nodes[0], finish),
            None => lowering.arrays(&arrays),
        };
        match (
            self.suits_a_kernel(nodes).then(|| self.write(self.machine.target, mapping.clone(), write)).flatten(),
            nodes,
        ) {
            (Some(written), _) => {
                let groups = group_count(&mut self.graph, &mapping);
                let groups = self.size(groups);
                let mut results = Vec::new();
                for &id in nodes {
                    let base = self.graph[id].as_scatter().map(|scatter| scatter.base);
                    results.push((id, if let Some(base) = base { self.own(id, base) } else { self.allocate(id) }));
                }
                self.launch(written, nodes, groups, &results);
                self.record(&results);
            }
            (None, _) if mapping.team().is_some() => {
                nodes.iter().for_each(|&id| _ = self.choose_mapping(id, false));
                nodes.iter().for_each(|&id| self.arrays(&[id]));
            }
            (None, &[array]) => self.as_host_loop(array),
            (None, _) => nodes.iter().for_each(|&id| self.arrays(&[id])),
        }
    }

    pub(super) fn is_small_loop(&mut self, id: Id) -> bool {
        let turn_work = self.costs.work(&self.graph, id) / self.graph.estimate_turns(id).max(1.0);
        turn_work <= self.machine.serial_turn_work || !self.has_array_work(id)
    }

    /// Runs a loop whole in one kernel, if that is quicker and can be done: on one lane of the CPU, or else in one group
    /// on the GPU. Gives the slots of its results.
    pub(super) fn whole_loop(&mut self, id: Id) -> Option<Vec<Slot>> {
        let is_small = self.is_small_loop(id);
        is_small.then(|| self.loop_kernel(id, Target::Cpu, Mapping::serial())).flatten().or_else(|| {
            let Host { graph, costs, slots, machine, merge, .. } = self;
            let choose = || team::choose(graph, machine, costs, id, &|id| slots.contains(id));
            let (id, mapping) = (machine.is_gpu() && *merge).then(choose).flatten()?;
            self.loop_kernel(id, self.machine.target, mapping)
        })
    }

    fn loop_kernel(&mut self, id: Id, runs_on: Target, mapping: Mapping) -> Option<Vec<Slot>> {
        let repeat = Loop::from_operands(&self.graph[id].operands);
        let results = self.graph.repeat(&repeat);
        let written = self.write(runs_on, mapping, |lowering| lowering.whole_loop(id, &results))?;
        let mut slots = Vec::new();
        for (&result, &initial) in results.iter().zip(&repeat.initial) {
            slots.push((
                result,
                if self.graph[result].rank > 0 { self.own(initial, initial) } else { self.allocate(result) },
            ));
        }
        self.launch(written, &[id], Size::Fixed(1), &slots);
        Some(slots.into_iter().map(|(_, slot)| slot).collect())
    }
}
