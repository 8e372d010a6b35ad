//! Arrays that one run leaves to later runs, wherever they lie.

use std::sync::{Arc, Mutex, PoisonError};

use super::memory::BufferId;
use super::{Leaf, Run, RunError, Workspace};
use crate::bytes::Bytes;
use crate::device::{Address, DeviceError};
use crate::plan::Tensor;
use crate::scalar::Scalar;
use crate::value::{Array, Element, Value};

/// The blocks of a workspace's accelerator that nothing keeps any more.
pub(super) type Unkept = Arc<Mutex<Vec<Address>>>;

/// A block of an accelerator's memory, which goes back to its workspace with its last holder.
#[derive(Debug)]
pub(super) struct KeptBlock {
    pub address: Address,
    pub home: Unkept,
}

impl Drop for KeptBlock {
    fn drop(&mut self) {
        self.home.lock().unwrap_or_else(PoisonError::into_inner).push(self.address);
    }
}

/// Elements that lie on an accelerator, and perhaps on the host too. Only runs in the same workspace may take them.
#[derive(Clone, Debug)]
pub struct Resident {
    pub(super) block: Arc<KeptBlock>,
    pub(super) host: Option<Arc<Bytes>>,
    pub(super) len: usize,
    element: Scalar,
    shape: Vec<usize>,
}

impl Leaf {
    pub fn shape(&self) -> &[usize] {
        match self {
            Leaf::Absent => &[0],
            Leaf::Numbers(array) => array.shape(),
            Leaf::Text(text) => text.shape(),
            Leaf::Resident(resident) => &resident.shape,
        }
    }
}

impl Run<'_> {
    /// The leaves of the last execution's outputs, from the one at `first` on. Arrays stay where they were computed.
    pub fn keep_outputs(&mut self, first: usize) -> Result<Vec<Leaf>, RunError> {
        let outputs = &self.plan.outputs[first..];
        let keep = |tensor: &Tensor| {
            let shape = self.shape(tensor)?;
            if let Some(resident) = self.resident(self.buffer(tensor.slot), tensor.element, shape) {
                return Ok(resident);
            }
            Ok(match self.leaf(tensor, false)? {
                Value::Text(text) => Leaf::Text(text),
                value => Leaf::Numbers(value.as_array().expect("a leaf is numbers or text").clone()),
            })
        };
        outputs.iter().map(keep).collect()
    }

    /// The same input, with the copy that the run has made of it on the other side, if it has made one.
    pub fn keep_input(&mut self, number: usize, leaf: &Leaf) -> Leaf {
        let element = match leaf {
            Leaf::Numbers(array) if !array.element().is_complex() => array.element().scalar(),
            Leaf::Resident(resident) => resident.element,
            _ => return leaf.clone(),
        };
        self.resident(self.inputs[number], element, leaf.shape().to_vec()).unwrap_or_else(|| leaf.clone())
    }

    /// The codes of texts mean nothing to another run, and the host decides by scalars.
    fn resident(&mut self, buffer: BufferId, element: Scalar, shape: Vec<usize>) -> Option<Leaf> {
        if element == Scalar::Text || shape.is_empty() || shape.contains(&0) {
            return None;
        }
        let (block, host) = self.memory.keep(buffer)?;
        let len = shape.iter().product::<usize>() * element.bytes();
        Some(Leaf::Resident(Resident { block, host, len, element, shape }))
    }
}

impl Workspace {
    /// The same elements, on the host alone.
    pub fn fetch(&mut self, leaf: &Leaf) -> Result<Leaf, DeviceError> {
        let Leaf::Resident(Resident { block, host, len, element, shape }) = leaf else { return Ok(leaf.clone()) };
        let bytes = match host {
            Some(bytes) => bytes.clone(),
            None if !Arc::ptr_eq(&block.home, &self.unkept) => {
                return Err(DeviceError::Failed("the array lies on a GPU that has been closed".to_owned()));
            }
            None => {
                let mut bytes = Bytes::zeroed(*len).map_err(|error| DeviceError::Failed(error.to_string()))?;
                let accelerator = self.accelerator.as_mut().expect("the array lies on this workspace's accelerator");
                accelerator.download(block.address, &mut bytes)?;
                Arc::new(bytes)
            }
        };
        let element = Element::from_scalar(*element).expect("no text is resident");
        let array = Array::from_bytes(element, shape, bytes);
        Ok(Leaf::Numbers(array.expect("the bytes hold the whole shape")))
    }

    /// Gives the accelerator back the blocks that were kept and are no longer.
    pub fn release_unkept(&mut self) {
        if let Some(accelerator) = &mut self.accelerator {
            let mut unkept = self.unkept.lock().unwrap_or_else(PoisonError::into_inner);
            unkept.drain(..).for_each(|block| accelerator.release(block));
        }
    }
}
