//! Short ways to write plans, a few kernels on `int`s, and an accelerator simulated in host memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::algebra::Job;
use crate::attention::{Arrays, Attention, Extents};
use crate::cpu::bytecode::{self, Bytecode, Instruction, Op, Register, Storage};
use crate::cpu::{self, InstructionSet, Program};
use crate::device::{Accelerator, Address, DeviceError, Failure, KernelHandle, KernelSource, Product, Sort};
use crate::execute::{Leaf, Run, RunError, Sink, SinkError, Statistics, Workspace};
use crate::layout::Layout;
use crate::plan::{Code, Plan, Routine, Size, Slot, Step, Tensor};
use crate::scalar::{Binary, Constant, Scalar};
use crate::value::Value;

/// `second[0] := first[0] + scalar`
pub const HOST_ADD: usize = 0;
/// `buffer[first scalar] := second scalar`
pub const HOST_STORE: usize = 1;
pub const HOST_FAIL: usize = 2;
pub const DEVICE_ADD: usize = 3;
pub const DEVICE_STORE: usize = 4;
pub const DEVICE_FAIL: usize = 5;

pub const HOST_FAULT: u32 = 11;
pub const DEVICE_FAULT: u32 = 12;

pub fn tensor(slot: u32, element: Scalar, shape: &[u64]) -> Tensor {
    Tensor { slot: Slot(slot), element, shape: shape.iter().copied().map(Size::Fixed).collect() }
}

pub fn int(slot: u32) -> Tensor {
    tensor(slot, Scalar::I64, &[])
}

pub fn ints(slot: u32, count: u64) -> Tensor {
    tensor(slot, Scalar::I64, &[count])
}

pub fn input(slot: u32, leaf: usize) -> Step {
    Step::Input { to: Slot(slot), leaf }
}

pub fn allocate(slot: u32) -> Step {
    Step::Allocate { tensor: int(slot), origin: 0 }
}

pub fn own(tensor: Tensor) -> Step {
    Step::Own { tensor, origin: 0 }
}

pub fn share(pairs: &[(u32, u32)]) -> Step {
    Step::Share(pairs.iter().map(|&(to, from)| (Slot(to), Slot(from))).collect())
}

pub fn launch(kernel: usize, buffers: &[u32], scalars: &[u32]) -> Step {
    let slots = |numbers: &[u32]| numbers.iter().copied().map(Slot).collect();
    Step::Launch { kernel, groups: Size::Fixed(1), buffers: slots(buffers), scalars: slots(scalars) }
}

pub fn repeat(counter: u32, turns: u64, body: Vec<Step>) -> Step {
    Step::Loop { counter: Slot(counter), limit: Size::Fixed(turns), head: vec![], condition: None, body }
}

fn program(kernel: usize, fault: u32) -> Program {
    use Storage::{Buffer, Uniform};
    let constant = |ty| Register { ty, storage: Storage::Constant(Constant::from_int(ty, 0)) };
    let ints = [Buffer(0), Buffer(1), Storage::Scalar(0), Storage::Scalar(1), Uniform, Uniform];
    let mut registers = ints.map(|storage| Register { ty: Scalar::I64, storage }).to_vec();
    registers.extend([constant(Scalar::I64), constant(Scalar::Bool)]);
    let (first, second, a, b, read, sum, zero, never) = (0, 1, 2, 3, 4, 5, 6, 7);
    let code = match kernel {
        HOST_ADD => vec![
            (Op::Read, Some(read), vec![first, zero]),
            (Op::Binary(Binary::Add), Some(sum), vec![read, a]),
            (Op::Write, None, vec![second, zero, sum]),
        ],
        HOST_STORE => vec![(Op::Write, None, vec![first, a, b])],
        _ => vec![(Op::Check(fault), None, vec![never])],
    };
    // A register that is not used must not ask for an argument that is not passed.
    for (number, register) in (0..).zip(&mut registers) {
        if !code.iter().any(|(_, _, inputs)| inputs.contains(&number)) {
            register.storage = Uniform;
        }
    }
    let instructions = code.into_iter().map(|(op, out, inputs)| Instruction {
        op,
        out: out.map(bytecode::Slot),
        inputs: inputs.into_iter().map(bytecode::Slot).collect(),
    });
    let code = Bytecode { lanes: 1, registers, instructions: instructions.collect(), scratch_bytes: 0 };
    Program::link(&code, InstructionSet::widest())
}

fn routines() -> Vec<Routine> {
    let routine = |kernel: usize| {
        let code = if kernel < DEVICE_ADD {
            Code::Host { program: program(kernel, HOST_FAULT), parallel: false }
        } else {
            let name = (kernel - DEVICE_ADD).to_string();
            Code::Accelerator(KernelSource { name, ..KernelSource::default() })
        };
        let writes = [vec![false, true], vec![true], vec![]][kernel % DEVICE_ADD].clone();
        Routine { code, writes, is_kernel: true, work: 1.0, origin: 0 }
    };
    (0..=DEVICE_FAIL).map(routine).collect()
}

type Log = Arc<Mutex<Vec<&'static str>>>;

/// Its new blocks hold rubbish, and it reports a failure only when asked.
#[derive(Default)]
struct Simulator {
    blocks: HashMap<u64, Vec<u64>>,
    failure: Option<Failure>,
    log: Log,
}

impl Simulator {
    fn note(&self, call: &'static str) {
        self.log.lock().unwrap().push(call);
    }

    fn block(&mut self, address: Address) -> &mut [u8] {
        bytemuck::cast_slice_mut(self.blocks.get_mut(&address.0).expect("the block is allocated"))
    }
}

impl Accelerator for Simulator {
    fn name(&self) -> String {
        "simulator".to_owned()
    }

    fn load(&mut self, kernels: &[&KernelSource]) -> Result<Vec<KernelHandle>, DeviceError> {
        self.note("load");
        Ok(kernels.iter().map(|kernel| KernelHandle(kernel.name.parse().unwrap())).collect())
    }

    fn allocate(&mut self, bytes: usize) -> Result<Address, DeviceError> {
        let block = vec![0xdead_beef; bytes.max(16).div_ceil(8)];
        let address = block.as_ptr().addr() as u64;
        self.blocks.insert(address, block);
        Ok(Address(address))
    }

    fn release(&mut self, block: Address) {
        self.blocks.remove(&block.0).expect("the block is allocated");
    }

    fn upload(&mut self, from: &[u8], to: Address) -> Result<(), DeviceError> {
        self.note("upload");
        self.block(to)[..from.len()].copy_from_slice(from);
        Ok(())
    }

    fn download(&mut self, from: Address, to: &mut [u8]) -> Result<(), DeviceError> {
        self.note("download");
        to.copy_from_slice(&self.block(from)[..to.len()]);
        Ok(())
    }

    fn copy(&mut self, from: Address, to: Address, bytes: usize) -> Result<(), DeviceError> {
        self.note("copy");
        let source = self.block(from)[..bytes].to_vec();
        self.block(to)[..bytes].copy_from_slice(&source);
        Ok(())
    }

    fn launch(&mut self, kernel: KernelHandle, _: u64, blocks: &[Address], scalars: &[u64]) -> Result<(), DeviceError> {
        self.note("launch");
        if kernel.0 == HOST_STORE {
            assert!(8 * scalars[0] < self.block(blocks[0]).len() as u64, "a store lies outside its block");
        }
        let buffers: Vec<*mut u8> = blocks.iter().map(|&address| self.block(address).as_mut_ptr()).collect();
        // SAFETY: each block has an element, and the store is in bounds.
        let outcome = unsafe { program(kernel.0, DEVICE_FAULT).launch(1, &buffers, scalars, false) };
        self.failure = self.failure.or(outcome.err());
        Ok(())
    }

    fn multiply(&mut self, product: &Product, left: Address, right: Address, out: Address) -> Result<(), DeviceError> {
        self.note("multiply");
        let [left, right, out] = [left, right, out].map(|address| self.block(address).as_mut_ptr());
        // SAFETY: the tests' products fit their blocks.
        unsafe { cpu::multiply(product, left, right, out) };
        Ok(())
    }

    fn sort(&mut self, _: &Sort, _: Address, _: Address) -> Result<(), DeviceError> {
        Err(DeviceError::Failed("the simulator does not sort".to_owned()))
    }

    fn attend(&mut self, _: &Attention, _: &Extents, _: Arrays<Address>) -> Result<(), DeviceError> {
        Err(DeviceError::Failed("the simulator has no attention".to_owned()))
    }

    fn algebra(&mut self, _: &Job, _: Option<Address>, _: Address) -> Result<(), DeviceError> {
        Err(DeviceError::Failed("the simulator has no linear algebra".to_owned()))
    }

    fn switch(&mut self, _: u64, stream: usize) -> Result<(), DeviceError> {
        self.note(["to 0", "to 1", "to 2"][stream]);
        Ok(())
    }

    fn wait_for(&mut self, stream: usize, _: u64) -> Result<(), DeviceError> {
        self.note(["after 0", "after 1", "after 2"][stream]);
        Ok(())
    }

    fn finish(&mut self) -> Result<Option<Failure>, DeviceError> {
        self.note("finish");
        Ok(self.failure.take())
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        assert!(self.blocks.is_empty() || std::thread::panicking(), "a block was never released");
    }
}

#[derive(Default)]
pub struct Recorder {
    pub lines: Vec<String>,
    pub saved: Vec<(String, Value)>,
}

impl Sink for Recorder {
    fn print(&mut self, line: &str) -> Result<(), SinkError> {
        self.lines.push(line.to_owned());
        Ok(())
    }

    fn trace(&mut self, line: &str) -> Result<(), SinkError> {
        self.print(line)
    }

    fn save(&mut self, path: &str, value: &Value) -> Result<(), SinkError> {
        self.saved.push((path.to_owned(), value.clone()));
        Ok(())
    }

    fn save_picture(&mut self, path: &str, bytes: &[u8]) -> Result<(), SinkError> {
        self.print(&format!("{path}: {} bytes", bytes.len()))
    }

    fn load(&mut self, _: usize, path: &str) -> Result<crate::execute::Loaded, SinkError> {
        Err(SinkError::Load { message: format!("there is no {path}"), help: None })
    }
}

pub struct Rig {
    pub plan: Plan,
    pub layouts: Vec<Layout>,
    pub workspace: Workspace,
    pub memory_limit: Option<usize>,
    pub sink: Recorder,
    pub statistics: Statistics,
    log: Log,
}

impl Rig {
    pub fn new(steps: Vec<Step>, outputs: Vec<Tensor>) -> Self {
        let simulator = Simulator::default();
        Rig {
            layouts: vec![Layout::Leaf; outputs.len()],
            plan: Plan { slots: 8, steps, outputs, ..Plan::default() },
            log: simulator.log.clone(),
            workspace: Workspace::with_accelerator(Box::new(simulator)),
            memory_limit: None,
            sink: Recorder::default(),
            statistics: Statistics::default(),
        }
    }

    pub fn run(&mut self, inputs: &[Value]) -> Result<Vec<Value>, RunError> {
        self.run_times(1, inputs)
    }

    pub fn run_times(&mut self, times: usize, inputs: &[Value]) -> Result<Vec<Value>, RunError> {
        let leaves = inputs.iter().map(|input| match input {
            Value::Text(text) => Leaf::Text(text.clone()),
            _ => Leaf::Numbers(input.as_array().unwrap().clone()),
        });
        let (leaves, routines): (Vec<Leaf>, _) = (leaves.collect(), routines());
        // SAFETY: the tests' plans keep in bounds.
        let mut run = unsafe { Run::prepare(&self.plan, &routines, &leaves, &mut self.workspace, self.memory_limit) }?;
        for _ in 0..times {
            self.statistics = run.execute(&mut self.sink)?;
        }
        run.outputs(&self.layouts)
    }

    /// Gives the outputs and the inputs as the run leaves them.
    pub fn run_and_keep(&mut self, inputs: &[Leaf]) -> (Vec<Leaf>, Vec<Leaf>) {
        let routines = routines();
        // SAFETY: the tests' plans keep in bounds.
        let mut run = unsafe { Run::prepare(&self.plan, &routines, inputs, &mut self.workspace, None) }.unwrap();
        run.execute(&mut self.sink).unwrap();
        let outputs = run.keep_outputs(0).unwrap();
        (outputs, inputs.iter().enumerate().map(|(number, leaf)| run.keep_input(number, leaf)).collect())
    }

    /// What the accelerator was asked to do, apart from allocating and releasing.
    pub fn log(&self) -> Vec<&'static str> {
        self.log.lock().unwrap().clone()
    }

    pub fn count(&self, call: &str) -> usize {
        self.log().into_iter().filter(|&logged| logged == call).count()
    }
}
