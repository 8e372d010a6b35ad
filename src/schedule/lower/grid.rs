//! Fills arrays: across the machine for a kernel's own results, or in one lane for the arrays inside it.

use super::memory::Access;
use super::passes::Spread;
use super::{Launch, Lowered, Lowering, Unfit, Value};
use crate::ir::{Binary, Graph, Id, IdSet, Monoid, Op, Scatter};
use crate::kernel::{Block, Expr, Memory, Place, Reg, Stmt};
use crate::schedule::mapping::{Manner, Mapping};
use crate::schedule::scan::rotated;
use crate::schedule::survey::MAX_TAIL_WITH_LOOPS;
use crate::schedule::team::{is_common, is_many};

/// The most nodes that a small array's elements may have together, if they are to be written out.
const MAX_UNROLLED_NODES: usize = 4096;

/// The writes that make an array, with the first of its binders already given values.
#[derive(Clone)]
struct Writes {
    array: Id,
    /// The array whose layout the memory has.
    like: Id,
    memory: Memory,
    /// The binders that are left, and what each setting of them writes where.
    rest: Scatter,
}

impl Writes {
    fn of(graph: &mut Graph, array: Id, memory: Memory) -> Self {
        let (node, when) = (graph[array].clone(), graph.bool(true));
        let (binders, indices) = (node.binders().to_vec(), node.binders().to_vec());
        let rest = node.as_scatter().unwrap_or(Scatter {
            combine: None,
            binders,
            base: array,
            when,
            value: node.body(),
            indices,
        });
        Writes { array, like: array, memory, rest }
    }

    fn at(&self, graph: &mut Graph, values: &[Id]) -> Self {
        let Scatter { combine, binders, base, when, value, indices } = &self.rest;
        let (given, left) = binders.split_at(values.len());
        let operands = graph.substitute_all(&[left, &[*base, *when, *value], indices].concat(), given, values);
        Writes { rest: Scatter::from_operands(*combine, left.len(), &operands), ..*self }
    }

    /// All the writes at each place, under that place's condition.
    fn at_each(graph: &mut Graph, all: &[Writes], places: &[(Vec<Id>, Id)]) -> Vec<Self> {
        let at = |((place, when), writes): (&(Vec<Id>, Id), &Writes)| {
            let mut writes = writes.at(graph, place);
            writes.rest.when = graph.and(*when, writes.rest.when);
            writes
        };
        places.iter().flat_map(|place| all.iter().map(move |writes| (place, writes))).map(at).collect()
    }

    /// The writes of each row of the band at `place`. Past the end the last row is repeated, and not written.
    fn in_band(&self, graph: &mut Graph, place: &[Id], height: i64) -> Vec<Self> {
        let (&band, outer) = place.split_last().expect("a band has a number");
        let rows = graph.extent(self.rest.binders[outer.len()]);
        let (first, last) = (graph.with(Binary::Mul, band, height), graph.with(Binary::Sub, rows, 1));
        let row = |further: i64| {
            let row = graph.with(Binary::Add, first, further);
            ([outer, &[graph.binary(Binary::Min, row, last)]].concat(), graph.less(row, rows))
        };
        let places: Vec<_> = (0..height).map(row).collect();
        Self::at_each(graph, std::slice::from_ref(self), &places)
    }

    fn roots(&self) -> Vec<Id> {
        [&[self.rest.when, self.rest.value], &self.rest.indices[..]].concat()
    }
}

/// The number of groups that a mapping launches.
pub fn group_count(graph: &mut Graph, mapping: &Mapping) -> Id {
    let shape = grid_shape(graph, mapping);
    graph.product(&shape)
}

fn grid_shape(graph: &mut Graph, mapping: &Mapping) -> Vec<Id> {
    let chunks = mapping.chunk.map(|chunk| {
        let (count, chunk) = (lane_count(graph, mapping, &mapping.lane_shape), graph.int(chunk));
        graph.divide_up(count, chunk)
    });
    mapping.group_shape.iter().copied().chain(chunks).collect()
}

/// How many elements or patches lanes run across.
fn lane_count(graph: &mut Graph, mapping: &Mapping, shape: &[Id]) -> Id {
    if let Manner::Patches(patch) = &mapping.manner { patch.count(graph, shape) } else { graph.product(shape) }
}

/// Whether a vector confines a shift of its own index, which can be out of range only near its ends.
fn has_edges(graph: &Graph, array: Id) -> bool {
    let is_shift = |id: Id| {
        graph[id].op == Op::Binary(Binary::Confine)
            && graph.polynomial(graph[id].operands[0]).atoms() == graph[array].binders()
    };
    graph[array].rank == 1 && graph.nodes_within(array).into_iter().any(is_shift)
}

impl Lowering<'_> {
    /// A kernel that makes arrays, each with the shape of the axes that lanes run across. The buffer of an update
    /// holds its base.
    pub fn arrays(mut self, arrays: &[(Id, Vec<Id>)]) -> Lowered<Launch> {
        let (group, groups) = self.group();
        let (mut all, mut histograms) = (Vec::new(), Vec::new());
        for (array, lane_shape) in arrays {
            let buffer = self.buffer(*array, true);
            let bins = self.open_bins(*array)?;
            let memory = bins.as_ref().map_or(buffer, |bins| bins.memory);
            histograms.extend(bins.map(|bins| (bins, buffer)));
            let mut writes = Writes::of(self.graph, rotated(self.graph, *array).unwrap_or(*array), memory);
            writes.rest.indices.rotate_right(usize::from(writes.array != *array));
            writes.like = *array;
            if self.graph.can_update_in_place(*array) {
                self.updated = Some((writes.rest.base, memory));
            }
            all.push((&lane_shape[..], writes));
        }
        match self.graph.known_int(groups) {
            Some(1) => {
                let only = self.graph.int(0);
                self.cover(only, &all)?;
            }
            Some(count @ 4..) if arrays.iter().any(|&(array, _)| has_edges(self.graph, array)) => {
                self.cover_with_edges(group, count, &all)?
            }
            _ => self.cover(group, &all)?,
        }
        histograms.into_iter().try_for_each(|(bins, buffer)| self.close_bins(bins, buffer))?;
        Ok(self.finish())
    }

    /// The number of this group, and how many there are.
    pub(super) fn group(&mut self) -> (Id, Id) {
        let groups = group_count(self.graph, &self.mapping);
        let group = self.graph.new_index(groups);
        let reg = self.define(self.narrow_type(group), Expr::Group);
        self.values.insert(group, Value::Reg(reg));
        (group, groups)
    }

    /// Gives the groups between the first and the last code of their own, in which shifted reads are proved in range.
    fn cover_with_edges(&mut self, group: Id, count: i64, all: &[(&[Id], Writes)]) -> Lowered {
        let (inner_groups, before) = (self.graph.int(count - 2), self.graph.with(Binary::Sub, group, 1));
        let (inner, confined) =
            (self.graph.new_index(inner_groups), self.graph.binary(Binary::Confine, before, inner_groups));
        let is_inner = self.graph.equal(confined, before);
        self.compute(&[is_inner])?;
        let then = self.block(|this| {
            let number = this.value(confined);
            this.values.insert(inner, number);
            let group = this.graph.with(Binary::Add, inner, 1);
            this.cover(group, all)
        })?;
        let (condition, otherwise) = (self.reg(is_inner), self.block(|this| this.cover(group, all))?);
        self.push(Stmt::If { condition, then, otherwise });
        Ok(())
    }

    /// Does one group's part of the writes.
    fn cover(&mut self, group: Id, all: &[(&[Id], Writes)]) -> Lowered {
        let shape = grid_shape(self.graph, &self.mapping);
        let mut place = self.graph.unflatten(group, &shape);
        let chunk = self.mapping.chunk.and_then(|size| Some((place.pop()?, self.graph.int(size))));
        let mut by_shape: Vec<(&[Id], Vec<Writes>)> = Vec::new();
        for (lane_shape, writes) in all {
            let writes = match self.mapping.manner {
                Manner::Bands(height) => writes.in_band(self.graph, &place, height),
                _ => vec![writes.at(self.graph, &place)],
            };
            match by_shape.iter_mut().find(|(shape, _)| shape == lane_shape) {
                Some((_, alike)) => alike.extend(writes),
                None => by_shape.push((lane_shape, writes)),
            }
        }
        let mut loops: Vec<(Option<Id>, Vec<Writes>)> = Vec::new();
        for (shape, writes) in by_shape {
            match shape {
                [] => loops.push((None, writes)),
                _ => loops.extend(
                    self.lane_loops(shape, chunk, &writes).into_iter().map(|(index, writes)| (Some(index), writes)),
                ),
            }
        }
        // The group's own reductions come first, all together, so that those of one extent merge.
        let loops: Vec<_> = loops.into_iter().map(|(index, writes)| (index, self.unrolled(writes))).collect();
        self.compute(&loops.iter().flat_map(|(_, writes)| writes).flat_map(Writes::roots).collect::<Vec<_>>())?;
        for (index, writes) in loops {
            match index {
                Some(index) => self.across(index, |this| this.write(writes))?,
                None => self.write(writes)?,
            }
        }
        Ok(())
    }

    /// The loops across the lanes that cover a group's chunk, each with the writes of one lane.
    fn lane_loops(&mut self, shape: &[Id], chunk: Option<(Id, Id)>, writes: &[Writes]) -> Vec<(Id, Vec<Writes>)> {
        let count = lane_count(self.graph, &self.mapping, shape);
        let (start, length) =
            chunk.map_or((self.graph.int(0), count), |(number, size)| self.graph.chunk(count, number, size));
        if let Manner::Patches(patch) = self.mapping.manner.clone() {
            let index = self.lane_index(length);
            let number = self.graph.add(start, index);
            let places = patch.places(self.graph, shape, number);
            return vec![(index, Writes::at_each(self.graph, writes, &places))];
        }
        if !matches!(self.mapping.manner, Manner::Tiles | Manner::Windows) {
            let lane_writes = |this: &mut Self, spread: Spread| {
                let places = packet_places(this.graph, &spread, shape);
                let each = writes.iter().flat_map(|writes| places.iter().map(move |place| (writes, place)));
                (spread.index, each.map(|(writes, place)| writes.at(this.graph, place)).collect())
            };
            return self.spread(start, length).into_iter().map(|spread| lane_writes(self, spread)).collect();
        }
        // A lane past the end repeats the last row, and writes nothing.
        let lanes = self.graph.int(self.mapping.lanes.into());
        let spread = Spread { index: self.graph.new_index(lanes), start, packet: self.mapping.packet };
        let (graph, mut places) = (&mut *self.graph, Vec::new());
        let last = graph.with(Binary::Sub, count, 1);
        for position in spread.positions(graph) {
            let (exists, position) = (graph.less(position, count), graph.binary(Binary::Min, position, last));
            places.push((graph.unflatten(position, shape), exists));
        }
        vec![(spread.index, Writes::at_each(graph, writes, &places))]
    }

    pub(super) fn local_arrays(&mut self, arrays: &[Id], spent: &IdSet) -> Lowered {
        let mut writes = Vec::new();
        for &array in arrays {
            let memory = match self.replaced_state(array, arrays, |state| spent.contains(&state)) {
                Some(state) => self.memory(state),
                None => self.new_array(array)?,
            };
            writes.push(Writes::of(self.graph, array, memory));
        }
        self.write_local(writes)
    }

    pub(super) fn local_update(&mut self, id: Id, spent: &IdSet) -> Lowered {
        let base = self.graph[id].operands[self.graph[id].binders().len()];
        let memory = self.writable(base, spent.contains(&base) && self.graph.can_update_in_place(id))?;
        let writes = Writes::of(self.graph, id, memory);
        self.write_local(vec![writes])
    }

    fn write_local(&mut self, writes: Vec<Writes>) -> Lowered {
        match self.is_together() && is_many(self.graph, &self.graph.extents(&writes[0].rest.binders)) {
            true => self.write_together(&writes)?,
            false => self.write(writes.clone())?,
        }
        for Writes { array, memory, .. } in writes {
            self.values.insert(array, Value::Array(memory));
            self.owned.insert(array);
        }
        Ok(())
    }

    /// Shares out writes of one shape among the lanes.
    fn write_together(&mut self, writes: &[Writes]) -> Lowered {
        let (array, shape) = (writes[0].array, self.graph.extents(&writes[0].rest.binders));
        let is_ragged = shape.iter().any(|&size| self.graph[size].depends_on_any(&writes[0].rest.binders));
        if is_ragged || matches!(self.graph[array].op, Op::Scan(_)) || !is_common(self.graph, array) {
            return Err(Unfit);
        }
        for (index, writes) in self.lane_loops(&shape, None, writes) {
            self.compute(&writes.iter().flat_map(Writes::roots).collect::<Vec<_>>())?;
            self.across(index, |this| this.write(writes))?;
        }
        Ok(())
    }

    /// Writes out the binders that are left, where those are few.
    fn unrolled(&mut self, all: Vec<Writes>) -> Vec<Writes> {
        let mut unrolled = Vec::new();
        for writes in all {
            let shape = self.graph.extents(&writes.rest.binders);
            let count = shape.iter().try_fold(1i64, |count, &size| count.checked_mul(self.graph.known_int(size)?));
            let is_small = |&count: &i64| {
                count <= MAX_TAIL_WITH_LOOPS
                    && count as usize * self.graph.nodes_within(writes.array).len() <= MAX_UNROLLED_NODES
            };
            match count
                .filter(|_| !shape.is_empty() && !matches!(self.graph[writes.array].op, Op::Scan(_)))
                .filter(is_small)
            {
                None => unrolled.push(writes),
                Some(count) => unrolled.extend((0..count).map(|position| {
                    let position = self.graph.int(position);
                    let place = self.graph.unflatten(position, &shape);
                    writes.at(self.graph, &place)
                })),
            }
        }
        unrolled
    }

    /// Does the write of `scatter` at one setting of its binders, into the memory of `array`.
    pub(super) fn write_one(&mut self, array: Id, memory: Memory, scatter: &Scatter, place: &[Id]) -> Lowered {
        let writes = Writes { array, like: array, memory, rest: scatter.clone() }.at(self.graph, place);
        self.write(vec![writes])
    }

    /// Does the writes in this lane, with a loop for each binder that is left.
    fn write(&mut self, writes: Vec<Writes>) -> Lowered {
        let writes = self.unrolled(writes);
        let (single, mut looping): (Vec<Writes>, Vec<Writes>) =
            writes.iter().cloned().partition(|writes| writes.rest.binders.is_empty());
        let accesses: Vec<Access> = single.iter().map(|writes| self.write_access(writes)).collect();
        let mut roots: Vec<Id> = looping.iter().flat_map(Writes::roots).collect();
        roots.extend(
            single
                .iter()
                .zip(&accesses)
                .flat_map(|(writes, access)| [writes.rest.when, writes.rest.value, access.base]),
        );
        self.compute(&roots)?;
        self.store_all(&single, &accesses)?;
        while let Some(first) = looping.first() {
            let extent = self.graph.extent(first.rest.binders[0]);
            let alike: Vec<Writes>;
            (alike, looping) =
                looping.into_iter().partition(|writes| self.graph.extent(writes.rest.binders[0]) == extent);
            self.write_loop(extent, &alike)?;
        }
        Ok(())
    }

    fn write_loop(&mut self, extent: Id, all: &[Writes]) -> Lowered {
        let index = self.graph.new_index(extent);
        let (mut plain, mut scans) = (Vec::new(), Vec::new());
        for writes in all {
            let writes = writes.at(self.graph, &[index]);
            match self.graph[writes.array].op {
                Op::Scan(monoid) if writes.rest.binders.is_empty() => {
                    let identity = self.constant(monoid.identity(self.graph[writes.array].ty));
                    scans.push((monoid, self.variable(identity), writes));
                }
                _ => plain.push(writes),
            }
        }
        self.each(index, |this| {
            let all = scans.iter().map(|(_, _, writes)| writes).chain(plain.iter().filter(|_| !scans.is_empty()));
            this.compute(&all.flat_map(Writes::roots).collect::<Vec<_>>())?;
            scans.iter().try_for_each(|(monoid, total, writes)| this.scan_step(*monoid, *total, writes))?;
            this.write(plain)
        })
    }

    fn scan_step(&mut self, monoid: Monoid, total: Reg, writes: &Writes) -> Lowered {
        let access = self.write_access(writes);
        self.compute(&[writes.rest.value, access.base])?;
        let term = self.reg_as(writes.rest.value, self.type_of(total));
        let (next, place) = (self.apply(monoid.binary(), total, term), self.place(writes.memory, access));
        self.push(Stmt::Set(total, next));
        self.push(Stmt::Store(place, vec![next]));
        Ok(())
    }

    fn write_access(&mut self, writes: &Writes) -> Access {
        let shape = self.graph.shape(writes.like);
        let in_packets = matches!(writes.memory, Memory::Buffer(_)) && writes.rest.combine.is_none();
        self.access(&writes.rest.indices, &shape, self.graph[writes.array].ty, in_packets)
    }

    /// Stores values that are done. Neighbours under one condition go as a packet.
    fn store_all(&mut self, all: &[Writes], accesses: &[Access]) -> Lowered {
        let mut left: Vec<usize> = (0..all.len()).collect();
        while let Some(&first) = left.first() {
            let Writes { memory, rest: Scatter { combine, when, .. }, .. } = all[first];
            let alike: Vec<usize>;
            (alike, left) =
                left.into_iter().partition(|&other| (all[other].memory, all[other].rest.when) == (memory, when));
            let store = |this: &mut Self| {
                for run in Self::packets(&alike.iter().map(|&position| accesses[position]).collect::<Vec<_>>()) {
                    let element = this.launch.kernel.element_of(memory);
                    let values: Vec<Reg> =
                        run.iter().map(|&at| this.reg_as(all[alike[at]].rest.value, element)).collect();
                    let place = this.place(memory, accesses[alike[run[0]]]);
                    this.store(place, combine, values);
                }
                Ok(())
            };
            if self.graph.as_bool(when) == Some(true) {
                store(self)?;
            } else {
                let (condition, then) = (self.reg(when), self.block(store)?);
                self.push(Stmt::If { condition, then, otherwise: Block::new() });
            }
        }
        Ok(())
    }

    fn store(&mut self, place: Place, combine: Option<Monoid>, mut values: Vec<Reg>) {
        match (combine, place.memory) {
            (Some(monoid), Memory::Local(local)) if !self.launch.kernel.locals[local as usize].shared => {
                let old = self.load(place, 1)[0];
                values[0] = self.apply(monoid.binary(), old, values[0]);
            }
            (Some(monoid), _) => return self.push(Stmt::Accumulate(monoid, place, values[0])),
            (None, _) => {}
        }
        self.push(Stmt::Store(place, values));
    }
}

/// The indices of each element of a lane's packet. Where packets do not straddle rows, they differ only in the last.
fn packet_places(graph: &mut Graph, spread: &Spread, shape: &[Id]) -> Vec<Vec<Id>> {
    let (last, packet) = (shape.len() - 1, spread.packet);
    let Some(row) = graph.known_int(shape[last]).filter(|row| last > 0 && packet > 1 && row % packet == 0) else {
        return spread.positions(graph).into_iter().map(|position| graph.unflatten(position, shape)).collect();
    };
    let mut start = graph.polynomial(spread.start);
    start.terms.values_mut().for_each(|coefficient| *coefficient /= packet);
    let (start, row) = (graph.evaluate(&start), graph.int(row / packet));
    let position = graph.add(start, spread.index);
    let place = graph.unflatten(position, &[&shape[..last], &[row]].concat());
    let first = graph.with(Binary::Mul, place[last], packet);
    (0..packet).map(|offset| [&place[..last], &[graph.with(Binary::Add, first, offset)]].concat()).collect()
}
