//! What each step of a plan does.

use std::time::Instant;

use super::memory::BufferId;
use super::{Cause, Run, RunError, Sink, SinkError, Work, sort};
use crate::cpu;
use crate::device::{Address, Product, Sort};
use crate::layout::{Action, Layout};
use crate::picture;
use crate::plan::{Code, Figure, Function, Origin, Size, Slot, Step, Tensor};
use crate::scalar::Scalar;

/// How deep calls of recursive functions may nest.
pub const MAX_CALL_DEPTH: usize = 100_000;
/// The stack that one call may need, with the kernels and libraries under it.
const STACK_RESERVE: usize = 1 << 20;
const STACK_GROWTH: usize = 32 << 20;
/// The accelerator is not left waiting while the host does this much.
const LONG_HOST_WORK: f64 = 1e4;

impl Run<'_> {
    pub(super) fn steps(&mut self, steps: &[Step], sink: &mut dyn Sink) -> Result<(), RunError> {
        for step in steps {
            self.go_on()?;
            match step {
                &Step::Constant { to, constant } => self.share(to, self.constants[constant]),
                &Step::Input { to, leaf } => self.share(to, self.inputs[leaf]),
                &Step::Allocate { ref tensor, origin } => self.allocate(tensor, origin)?,
                Step::Share(pairs) => {
                    let base = self.hold(pairs.iter().map(|&(_, from)| from));
                    self.put_held(base, pairs.iter().map(|&(to, _)| to));
                }
                &Step::Free(slot) => self.put(slot, None),
                &Step::Own { ref tensor, origin } => self.own(tensor, origin).map_err(|error| error.at(origin))?,
                &Step::Launch { kernel, groups, ref buffers, ref scalars } => {
                    self.launch(kernel, groups, buffers, scalars).map_err(|e| e.at(self.routines[kernel].origin))?;
                }
                &Step::Multiply { ref product, left, right, out, origin } => {
                    self.multiply(product, [left, right, out], origin).map_err(|error| error.at(origin))?;
                }
                &Step::Attend { ref attention, ref arrays, ref figures, origin } => {
                    self.attend(attention, arrays, figures, origin).map_err(|error| error.at(origin))?;
                }
                &Step::Sort { ref keys, gives_keys, out, origin } => {
                    self.sort(keys, gives_keys, out, origin).map_err(|e| e.at(origin))?
                }
                &Step::Algebra { routine, ref factors, ref data, origin } => {
                    self.algebra(routine, factors.as_ref(), data, origin).map_err(|error| error.at(origin))?;
                }
                Step::If { condition, then, otherwise } => {
                    let taken = if self.bits(*condition)? != 0 { then } else { otherwise };
                    self.steps(taken, sink)?;
                }
                Step::Loop { counter, limit, head, condition, body } => {
                    let limit = self.size(*limit)?;
                    let counting = self.monitor.filter(|monitor| !monitor.is_in_loop());
                    counting.inspect(|monitor| monitor.begin(true, limit));
                    self.memory.border_loop(limit)?;
                    for count in 0..limit {
                        self.put_scalar(*counter, count, Scalar::I64)?;
                        self.steps(head, sink)?;
                        if let Some(condition) = *condition
                            && self.bits(condition)? == 0
                        {
                            break;
                        }
                        self.steps(body, sink)?;
                        self.memory.end_turn(count)?;
                        counting.inspect(|monitor| monitor.advance());
                    }
                    self.memory.border_loop(limit)?;
                    counting.inspect(|monitor| monitor.begin(false, 0));
                }
                &Step::Call { function, ref arguments, ref results, origin } => {
                    let function = &self.plan.functions[function];
                    self.call(function, arguments, results, sink).map_err(|error| error.at(origin))?;
                }
                &Step::Act { action, ref leaves, origin } => {
                    self.act(&self.plan.actions[action], leaves, sink).map_err(|error| error.at(origin))?;
                }
                &Step::Load { load, when, path, ref sizes, ref leaves, origin } => {
                    self.load(load, [when, path], (sizes, leaves), origin, sink).map_err(|error| error.at(origin))?;
                }
                &Step::Format { to, template, ref leaves, origin } => {
                    let text = self.fill(&self.plan.templates[template], leaves).map_err(|error| error.at(origin))?;
                    if text.len() > super::MAX_TEXT_BYTES {
                        return Err(RunError::from(Cause::TextTooLong).at(origin));
                    }
                    let code = self.texts.code(&text);
                    self.put_scalar(to, code.into(), Scalar::Text)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn buffer(&self, slot: Slot) -> BufferId {
        self.slots[slot.0 as usize].unwrap_or_else(|| panic!("the plan reads slot {}, which is empty", slot.0))
    }

    pub(super) fn bits(&mut self, slot: Slot) -> Result<u64, RunError> {
        self.memory.bits(self.buffer(slot))
    }

    fn size(&mut self, size: Size) -> Result<u64, RunError> {
        match size {
            Size::Fixed(size) => Ok(size),
            Size::Late(slot) => Ok((self.bits(slot)? as i64).max(0) as u64),
        }
    }

    pub(super) fn figures(&mut self, figures: &[Figure]) -> Result<Vec<i64>, RunError> {
        let value = |figure: &Figure| match *figure {
            Figure::Fixed(value) => Ok(value),
            Figure::Late(slot) => Ok(self.bits(slot)? as i64),
        };
        figures.iter().map(value).collect()
    }

    pub(super) fn shape(&mut self, tensor: &Tensor) -> Result<Vec<usize>, RunError> {
        tensor.shape.iter().map(|&size| Ok(usize::try_from(self.size(size)?).unwrap_or(usize::MAX))).collect()
    }

    fn bytes(&mut self, tensor: &Tensor) -> Result<usize, RunError> {
        let mut bytes = tensor.element.bytes() as u64;
        for &size in &tensor.shape {
            bytes = bytes.saturating_mul(self.size(size)?);
        }
        if isize::try_from(bytes).is_ok() {
            return Ok(bytes as usize);
        }
        let shape = tensor.shape.iter().map(|&size| self.size(size)).collect::<Result<_, _>>()?;
        Err(Cause::TooLarge { shape, element_bytes: tensor.element.bytes() }.into())
    }

    /// The slot takes over one count of the buffer's holders.
    pub(super) fn put(&mut self, slot: Slot, buffer: Option<BufferId>) {
        let old = std::mem::replace(&mut self.slots[slot.0 as usize], buffer);
        self.memory.release(old);
    }

    fn share(&mut self, slot: Slot, buffer: BufferId) {
        let buffer = self.memory.retain(Some(buffer));
        self.put(slot, buffer);
    }

    pub(super) fn put_scalar(&mut self, slot: Slot, bits: u64, ty: Scalar) -> Result<(), RunError> {
        self.put(slot, None);
        self.slots[slot.0 as usize] = Some(self.memory.scalar(bits, ty.bytes())?);
        Ok(())
    }

    /// Adds what the slots hold to `held`, and gives the position of the first.
    fn hold(&mut self, slots: impl Iterator<Item = Slot>) -> usize {
        let base = self.held.len();
        self.held.extend(slots.map(|slot| self.memory.retain(self.slots[slot.0 as usize])));
        base
    }

    /// Moves the end of `held`, from `base` on, into slots.
    fn put_held(&mut self, base: usize, slots: impl ExactSizeIterator<Item = Slot>) {
        assert_eq!(self.held.len() - base, slots.len(), "the plan passes the wrong number of values");
        for (position, slot) in (base..).zip(slots) {
            self.put(slot, self.held[position]);
        }
        self.held.truncate(base);
    }

    fn allocate(&mut self, tensor: &Tensor, origin: Origin) -> Result<(), RunError> {
        let bytes = self.bytes(tensor).map_err(|error| error.at(origin))?;
        self.put(tensor.slot, None);
        self.slots[tensor.slot.0 as usize] = Some(self.memory.allocate(bytes, Some(origin))?);
        Ok(())
    }

    fn own(&mut self, tensor: &Tensor, origin: Origin) -> Result<(), RunError> {
        let bytes = self.bytes(tensor)?;
        if let Some(copy) = self.memory.own(self.buffer(tensor.slot), bytes, origin)? {
            self.put(tensor.slot, Some(copy));
        }
        Ok(())
    }

    fn launch(&mut self, kernel: usize, groups: Size, buffers: &[Slot], scalars: &[Slot]) -> Result<(), RunError> {
        let groups = self.size(groups)?;
        if groups == 0 {
            return Ok(());
        }
        let routine = &self.routines[kernel];
        assert_eq!(buffers.len(), routine.writes.len(), "the plan gives kernel {kernel} the wrong number of buffers");
        self.monitor.inspect(|monitor| monitor.begin_launch(routine.origin, groups));
        self.arguments.scalars.clear();
        for &slot in scalars {
            let bits = self.bits(slot)?;
            self.arguments.scalars.push(bits);
        }
        let started = match &routine.code {
            Code::Host { program, parallel } => {
                self.arguments.host.clear();
                for (&slot, &is_written) in buffers.iter().zip(&routine.writes) {
                    let address = self.memory.host_address(self.buffer(slot), is_written)?;
                    self.arguments.host.push(address);
                }
                if routine.work >= LONG_HOST_WORK {
                    self.memory.submit()?;
                }
                let started = if routine.is_kernel { self.start_timing()? } else { None };
                let (buffers, scalars) = (&self.arguments.host, &self.arguments.scalars);
                // SAFETY: the promise made to `Run::prepare`.
                unsafe { program.launch_watched(groups, buffers, scalars, *parallel, self.monitor) }
                    .map_err(Cause::Failed)?;
                started
            }
            Code::Accelerator(_) => {
                self.arguments.device.clear();
                for (&slot, &is_written) in buffers.iter().zip(&routine.writes) {
                    let address = self.memory.device_address(self.buffer(slot), is_written)?;
                    self.arguments.device.push(address);
                }
                let (handle, started) = (self.handles[kernel].expect("the kernel is loaded"), self.start_timing()?);
                self.memory.queue()?.launch(handle, groups, &self.arguments.device, &self.arguments.scalars)?;
                started
            }
        };
        self.launches += u64::from(routine.is_kernel);
        self.stop_timing(started, Work::Kernel(kernel), routine.origin, buffers)
    }

    #[inline(never)]
    fn multiply(&mut self, product: &Product<Figure>, slots: [Slot; 3], origin: Origin) -> Result<(), RunError> {
        let figures = self.figures(&product.figures())?;
        if figures[..4].contains(&0) {
            return Ok(());
        }
        let product = &Product::from_figures(product.element, product.result, &figures).map(|figure| figure as usize);
        let started = self.start_timing_with(&slots)?;
        if self.memory.has_accelerator() {
            let [left, right, out] = self.device_addresses(&slots)?;
            self.memory.queue()?.multiply(product, left, right, out)?;
        } else {
            let [left, right, out] = self.host_addresses(&slots)?;
            // SAFETY: the promise made to `Run::prepare`.
            unsafe { cpu::multiply(product, left, right, out) };
        }
        self.launches += 1;
        self.stop_timing(started, Work::Product, origin, &slots)
    }

    #[inline(never)]
    fn sort(&mut self, keys: &Tensor, gives_keys: bool, out: Slot, origin: Origin) -> Result<(), RunError> {
        let (bytes, row) = (self.bytes(keys)?, self.shape(keys)?.last().copied().unwrap_or(1));
        let count = bytes / keys.element.bytes();
        if count == 0 {
            return Ok(());
        }
        if let (true, Ok(length)) = (self.memory.has_accelerator() && keys.element != Scalar::Text, u32::try_from(row))
        {
            let source = self.memory.device_address(self.buffer(keys.slot), false)?;
            let (target, started) = (self.memory.device_address(self.buffer(out), true)?, self.start_timing()?);
            let sort = Sort { element: keys.element, rows: count / row, length, gives_keys };
            self.memory.queue()?.sort(&sort, source, target)?;
            self.launches += 1;
            return self.stop_timing(started, Work::Sort, origin, &[keys.slot, out]);
        }
        let source = self.memory.on_host(self.buffer(keys.slot))?.clone();
        let out_bytes = if gives_keys { bytes } else { count * size_of::<i64>() };
        assert!(self.memory.len(self.buffer(out)) >= out_bytes, "the plan sorts into too little room");
        let target = self.memory.host_address(self.buffer(out), true)?;
        // SAFETY: the buffer is long enough, and nothing else refers to it.
        let target = unsafe { std::slice::from_raw_parts_mut(target, out_bytes) };
        let started = self.start_timing()?;
        match gives_keys {
            true => sort::in_order(&source[..bytes], keys.element, row, target),
            false => {
                sort::positions(&source[..bytes], keys.element, row, &self.texts, bytemuck::cast_slice_mut(target))?
            }
        }
        self.launches += 1;
        self.stop_timing(started, Work::Sort, origin, &[keys.slot, out])
    }

    #[inline(never)]
    fn call(
        &mut self,
        function: &Function,
        arguments: &[Slot],
        results: &[Slot],
        sink: &mut dyn Sink,
    ) -> Result<(), RunError> {
        if self.depth == MAX_CALL_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        let frame = function.frame.start as usize..function.frame.end as usize;
        let saved = self.held.len();
        self.held.extend_from_slice(&self.slots[frame.clone()]);
        let passed = self.hold(arguments.iter().copied());
        self.slots[frame.clone()].fill(None);
        self.put_held(passed, function.params.iter().copied());

        self.depth += 1;
        stacker::maybe_grow(STACK_RESERVE, STACK_GROWTH, || self.steps(&function.body, sink))?;
        self.depth -= 1;

        let returned = self.hold(function.results.iter().copied());
        for (position, slot) in (saved..).zip(function.frame.clone()) {
            self.put(Slot(slot), self.held[position]);
        }
        self.put_held(returned, results.iter().copied());
        self.held.truncate(saved);
        Ok(())
    }

    #[inline(never)]
    fn act(&mut self, action: &Action, mut leaves: &[Tensor], sink: &mut dyn Sink) -> Result<(), RunError> {
        self.memory.settle()?;
        Ok(match action {
            Action::Print(template) => sink.print(&self.fill(template, leaves)?),
            Action::Trace(template) => sink.trace(&self.fill(template, leaves)?),
            Action::Save(layout) => {
                let path = self.assemble(&Layout::Leaf, &mut leaves)?;
                let value = self.assemble(layout, &mut leaves)?;
                sink.save(path.as_str().expect("the path of a file is one text"), &value)
            }
            Action::Draw(..) if !sink.takes_pictures() => Ok(()),
            Action::Draw(kind, layout) => {
                let parts = self.assemble(layout, &mut leaves)?;
                let figure = picture::Figure::new(*kind, &parts)?;
                match parts.field("file").and_then(|file| file.as_str()).filter(|path| !path.is_empty()) {
                    Some(path) => sink.save_picture(path, &figure.as_file(path).map_err(SinkError::Save)?),
                    None => sink.print(&figure.as_text()),
                }
            }
        }?)
    }

    /// The buffers of a library's work, the last of which it writes.
    pub(super) fn device_addresses<const N: usize>(&mut self, slots: &[Slot; N]) -> Result<[Address; N], RunError> {
        let mut addresses = [Address(0); N];
        for (position, &slot) in slots.iter().enumerate() {
            addresses[position] = self.memory.device_address(self.buffer(slot), position + 1 == N)?;
        }
        Ok(addresses)
    }

    pub(super) fn host_addresses<const N: usize>(&mut self, slots: &[Slot; N]) -> Result<[*mut u8; N], RunError> {
        let mut addresses = [std::ptr::null_mut(); N];
        for (position, &slot) in slots.iter().enumerate() {
            addresses[position] = self.memory.host_address(self.buffer(slot), position + 1 == N)?;
        }
        Ok(addresses)
    }

    /// Leaves out of the time what it takes to bring a library's buffers to the accelerator.
    pub(super) fn start_timing_with<const N: usize>(&mut self, slots: &[Slot; N]) -> Result<Option<Instant>, RunError> {
        if self.profile.is_some() && self.memory.has_accelerator() {
            self.device_addresses(slots)?;
        }
        self.start_timing()
    }

    pub(super) fn start_timing(&mut self) -> Result<Option<Instant>, RunError> {
        if self.profile.is_none() {
            return Ok(None);
        }
        self.memory.settle().map(|()| Some(Instant::now()))
    }

    pub(super) fn stop_timing(
        &mut self,
        start: Option<Instant>,
        work: Work,
        at: Origin,
        slots: &[Slot],
    ) -> Result<(), RunError> {
        let Some(start) = start else { return Ok(()) };
        self.memory.settle()?;
        let bytes = slots.iter().map(|&slot| self.memory.len(self.buffer(slot)) as u64).sum();
        if let Some(profile) = &mut self.profile {
            profile.record(work, at, start, bytes);
        }
        Ok(())
    }
}
