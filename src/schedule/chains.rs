//! Makes one pass over memory of a chain of large maps, each of which reads the last a fixed way from its own element:
//! the steps of a stencil, or the stages of a butterfly.
//!
//! Plain fusion would compute an element again for each path that leads to it. Here it is computed once for each
//! [`Move`] that leads to it, and the elements of a lane's [`Patch`] share those too.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::moves::{MAX_RANK, Move, flips, is_large_map};
use super::patch::Patch;
use crate::ir::{Costs, Graph, Id, IdMap, IdSet, Loop, Op, Rule, Scalar, rewrite};

/// The work that storing an element and loading it again is worth.
const SPARE_WORK: f64 = 40.0;
/// The most work of one lane, which bounds the size of the kernel.
const MAX_PATCH_WORK: f64 = 3000.0;
/// The most elements of one array that a lane loads for each that it stores, if they take one register and if two.
const MAX_LOADS: [f64; 2] = [6.0, 4.5];
const TURNS_AT_ONCE: [i64; 4] = [8, 4, 3, 2];

pub fn fuse_chains(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    if !graph.reachable(roots, |_| true).into_iter().any(|id| is_large_map(graph, id)) {
        return roots.to_vec();
    }
    let joined = rewrite(graph, roots, &mut JoinTurns);
    // This names the new loops' parameters after their depth.
    let roots = rewrite(graph, &joined, &mut ());
    let mut replacements = Chains::find(graph, &roots, &[]).fused(graph);
    rewrite(graph, &roots, &mut replacements)
}

/// Makes one turn of several, where their maps then fuse into as many passes as those of one turn do.
struct JoinTurns;

impl Rule for JoinTurns {
    fn after(&mut self, graph: &mut Graph, _original: Id, id: Id) -> Id {
        let has_maps = |repeat: &Loop| repeat.next.iter().any(|&next| is_large_map(graph, next));
        let is_counted = |repeat: &Loop| graph.as_bool(repeat.condition) == Some(true) && !repeat.changes_sizes(graph);
        if !graph[id].as_loop().is_some_and(|repeat| has_maps(&repeat) && is_counted(&repeat)) {
            return id;
        }
        let (turns, one_turn) = (graph.estimate_turns(id), passes(graph, &Loop::from_operands(&graph[id].operands)));
        let mut counts = TURNS_AT_ONCE.into_iter().filter(|&at_once| at_once as f64 <= turns);
        let fuses = |at_once: i64| {
            let (joined, whole) = graph.in_rounds(id, at_once);
            (passes(graph, &joined) <= one_turn).then_some(whole)
        };
        counts.find_map(fuses).unwrap_or(id)
    }
}

/// How many passes one turn makes, once its chains are fused.
fn passes(graph: &Graph, repeat: &Loop) -> usize {
    let params = [&[repeat.counter], &repeat.states[..]].concat();
    let chains = Chains::find(graph, &repeat.next, &params);
    let nodes = graph.reachable(&repeat.next, |id| graph[id].depends_on_any(&params));
    nodes.into_iter().filter(|id| graph[*id].op.is_heavy() && !chains.maps.contains_key(id)).count()
        + chains.stages.len()
}

/// A large map, with its reads of arrays that lie a fixed way from its element.
struct Map {
    reads: Vec<(Id, Move)>,
    wraps: bool,
    /// The longest chain of maps that it reads.
    depth: usize,
}

/// Stored maps of one depth that read one array, and so become one kernel, with all that is fused into them.
#[derive(Clone, Copy, Default)]
struct Stage {
    work: f64,
    flips: i64,
    has_shifts: bool,
    wraps: bool,
}

/// The first map of a stage.
type StageKey = Id;

#[derive(Default)]
struct Chains {
    maps: IdMap<Map>,
    inlined: IdSet,
    /// The results of the program and of its turns. One that is inlined is stored too, by its readers' kernel.
    handed_on: IdSet,
    stage_of: IdMap<StageKey>,
    stages: FxHashMap<StageKey, Stage>,
}

impl Chains {
    /// Looks at what `roots` need. Given `params`, it leaves out what depends on none of them.
    fn find(graph: &Graph, roots: &[Id], params: &[Id]) -> Self {
        let nodes = graph.reachable(roots, |id| params.is_empty() || graph[id].depends_on_any(params));
        let (mut chains, mut order) = (Chains::default(), Vec::new());
        for &id in nodes.iter().filter(|&&id| is_large_map(graph, id)) {
            let (mut map, binders) = (Map { reads: Vec::new(), wraps: false, depth: 0 }, graph[id].binders());
            for read in graph.nodes_within(id) {
                let Some((way, wraps)) = Move::of_read(graph, read, binders) else { continue };
                let source = chains.maps.get(&graph[read].operands[0]);
                map.reads.push((read, way));
                (map.wraps, map.depth) =
                    (map.wraps || wraps, map.depth.max(source.map_or(0, |source| source.depth + 1)));
            }
            chains.maps.insert(id, map);
            order.push(id);
        }
        chains.handed_on.extend(roots);
        chains.handed_on.extend(nodes.iter().filter_map(|&id| graph[id].as_loop()).flat_map(|repeat| repeat.next));
        let wanted_whole = chains.wanted_whole(graph, &nodes);
        order.sort_by_key(|id| std::cmp::Reverse(chains.maps[id].depth));
        // For each map, where its readers want its elements, counted from an element of their stage.
        let mut wanted: IdMap<(BTreeSet<StageKey>, BTreeSet<Move>)> = IdMap::default();
        for id in order {
            let (stages, mut ways) = wanted.remove(&id).unwrap_or_default();
            ways.extend(chains.handed_on.contains(&id).then(Move::default));
            // A map from before a loop would be computed again in each turn.
            let is_in_loop_of = |key: Id| !params.is_empty() || graph.level(id) >= graph.level(key);
            let only = stages
                .first()
                .copied()
                .filter(|&key| stages.len() == 1 && !wanted_whole.contains(&id) && is_in_loop_of(key));
            let (key, stage) = match only.and_then(|key| Some((key, chains.grown(graph, key, id, &ways)?))) {
                Some(found) => {
                    chains.inlined.insert(id);
                    found
                }
                None => {
                    let map = &chains.maps[&id];
                    let sources = map.reads.iter().filter_map(|&(read, _)| wanted.get(&graph[read].operands[0]));
                    let mut siblings = sources.flat_map(|(stages, _)| stages.iter().copied());
                    let key = siblings.find(|first| chains.maps[first].depth == map.depth).unwrap_or(id);
                    ways = BTreeSet::from([Move::default()]);
                    (key, chains.stages.get(&key).copied().unwrap_or_default().with(graph, id, map))
                }
            };
            chains.stages.insert(key, stage);
            chains.stage_of.insert(id, key);
            for &(read, way) in &chains.maps[&id].reads {
                let (stages, all) = wanted.entry(graph[read].operands[0]).or_default();
                stages.insert(key);
                all.extend(ways.iter().map(|first| first.then(way)));
            }
        }
        chains
    }

    /// The arrays that are used in some other way than by a map's moves.
    fn wanted_whole(&self, graph: &Graph, nodes: &[Id]) -> IdSet {
        let moved: IdSet = self.maps.values().flat_map(|map| &map.reads).map(|&(read, _)| read).collect();
        let mut wanted = IdSet::default();
        for &id in nodes {
            match graph[id].as_loop() {
                Some(repeat) => wanted.extend(repeat.initial),
                None => wanted.extend(graph[id].operands.iter().filter(|_| !moved.contains(&id))),
            }
            // Loops over one range share their nodes, so one map's read may be another loop's too.
            if matches!(graph[id].op, Op::Build | Op::Reduce(_) | Op::Scan(_) | Op::Scatter { .. }) {
                let is_own =
                    |read: &Id| self.maps.get(&id).is_some_and(|map| map.reads.iter().any(|own| own.0 == *read));
                let others = graph.nodes_within(id).into_iter().filter(|read| moved.contains(read) && !is_own(read));
                wanted.extend(others.map(|read| graph[read].operands[0]));
            }
        }
        wanted
    }

    /// The stage with one more map fused into it, if that is worth while and a lane can do it.
    fn grown(&self, graph: &Graph, key: StageKey, id: Id, ways: &BTreeSet<Move>) -> Option<Stage> {
        let (map, mut costs) = (&self.maps[&id], Costs::default());
        let mut stage = self.stages[&key].with(graph, id, map);
        let patch = match (stage.flips, stage.has_shifts) {
            (0, _) if graph[id].rank <= MAX_RANK => Patch::block(graph, id)?,
            (flips, false) => Patch::orbit(graph, id, flips)?,
            _ => return None,
        };
        let computed = sums(&patch.moves(), ways.iter().copied());
        let loaded = sums(&computed, map.reads.iter().map(|&(_, way)| way));
        // Arithmetic on indices is shared by a whole row or column.
        let is_work =
            |&inner: &Id| graph[inner].op != Op::Index && ![Scalar::I64, Scalar::Bool].contains(&graph[inner].ty);
        let work = 1.0
            + graph
                .nodes_within(id)
                .iter()
                .filter(|id| is_work(id))
                .map(|&inner| costs.work(graph, inner))
                .sum::<f64>();
        let repeats = computed.len() as f64 / patch.len() as f64;
        stage.work += work * computed.len() as f64;
        let most_work = if stage.flips == 0 { MAX_PATCH_WORK } else { 2.0 * MAX_PATCH_WORK };
        let most_loads = MAX_LOADS[graph[id].ty.bytes() / 8] * patch.len() as f64;
        let fits = stage.work <= most_work && loaded.len() as f64 <= most_loads;
        (fits && (repeats - 1.0) * work <= SPARE_WORK).then_some(stage)
    }

    /// What replaces each stored map that others are fused into.
    fn fused(&self, graph: &mut Graph) -> IdMap<Id> {
        let reads_inlined =
            |map: &Map| map.reads.iter().any(|&(read, _)| self.inlined.contains(&graph[read].operands[0]));
        let is_stored = |id: &Id| !self.inlined.contains(id) || self.handed_on.contains(id);
        let mut stored: Vec<Id> =
            self.maps.iter().filter(|(id, map)| is_stored(id) && reads_inlined(map)).map(|(&id, _)| id).collect();
        stored.sort_unstable();
        let mut replacements = IdMap::default();
        for id in stored {
            graph.span = graph[id].span;
            let (binders, wraps) = (graph.new_indices(&graph.shape(id)), self.stages[&self.stage_of[&id]].wraps);
            let element = Elements { chains: self, binders: &binders, wraps, done: FxHashMap::default() }.of(
                graph,
                id,
                Move::default(),
            );
            replacements.insert(id, graph.build(&binders, element));
        }
        replacements
    }
}

impl Stage {
    fn with(self, graph: &Graph, id: Id, map: &Map) -> Stage {
        Stage {
            flips: self.flips | flips(graph, id),
            has_shifts: self.has_shifts || map.reads.iter().any(|(_, way)| way.is_shift()),
            wraps: self.wraps || map.wraps,
            ..self
        }
    }
}

/// Each way to make one of the first moves and then one of the second.
fn sums(first: &[Move], second: impl Iterator<Item = Move>) -> Vec<Move> {
    let all: BTreeSet<Move> = second.flat_map(|second| first.iter().map(move |first| first.then(second))).collect();
    all.into_iter().collect()
}

/// The elements that one element of a stored map needs.
struct Elements<'a> {
    chains: &'a Chains,
    binders: &'a [Id],
    wraps: bool,
    done: FxHashMap<(Id, Move), Id>,
}

impl Elements<'_> {
    fn of(&mut self, graph: &mut Graph, map: Id, way: Move) -> Id {
        if let Some(&element) = self.done.get(&(map, way)) {
            return element;
        }
        let (mut holes, mut replacements) = (graph[map].binders().to_vec(), IdMap::default());
        let mut values = way.from(graph, &self.binders[..holes.len()], self.wraps);
        for &(read, further) in &self.chains.maps[&map].reads {
            let (source, way) = (graph[read].operands[0], way.then(further));
            values.push(match self.chains.inlined.contains(&source) {
                true => self.of(graph, source, way),
                false => {
                    let place = way.from(graph, &self.binders[..graph[source].rank], self.wraps);
                    graph.index(source, &place)
                }
            });
            holes.push(graph.new_state(graph[read].ty, &[]));
            replacements.insert(read, holes[holes.len() - 1]);
        }
        let body = graph.replace_within(&[graph[map].body()], &holes[..graph[map].rank], replacements)[0];
        let element = graph.substitute(body, &holes, &values);
        self.done.insert((map, way), element);
        element
    }
}
