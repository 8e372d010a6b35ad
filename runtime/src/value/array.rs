//! Numeric arrays.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Element, Item, Value, ValueError, check_count, element_count};
use crate::bytes::Bytes;
use crate::scalar::{Constant, Scalar};

/// Elements that one thread converts at a time.
const BLOCK: usize = 1 << 16;

/// A rectangular, row-major array of numbers or of `bool`. A scalar has the empty shape. Cloning shares the elements.
#[derive(Clone)]
pub struct Array {
    element: Element,
    shape: Arc<[usize]>,
    bytes: Arc<Bytes>,
}

impl Array {
    /// Copies `items`, which are in row-major order.
    pub fn new<T: Item>(shape: &[usize], items: &[T]) -> Result<Self, ValueError> {
        check_count(shape, items.len())?;
        Self::from_bytes(T::ELEMENT, shape, Bytes::from_slice(bytemuck::cast_slice::<T, u8>(items))?)
    }

    /// Shares `bytes`, which may be longer than the elements need. Each `bool` must be 0 or 1.
    #[doc(hidden)]
    pub fn from_bytes(element: Element, shape: &[usize], bytes: impl Into<Arc<Bytes>>) -> Result<Self, ValueError> {
        let bytes = bytes.into();
        let room = bytes.len() / element.bytes();
        check_count(shape, element_count(shape).map_or(room, |count| count.min(room)))?;
        Ok(Array { element, shape: shape.into(), bytes })
    }

    /// A scalar, unless the constant is a text.
    #[doc(hidden)]
    pub fn from_constant(constant: Constant) -> Option<Self> {
        let element = Element::from_scalar(constant.ty)?;
        Self::from_bytes(element, &[], Bytes::from_slice(&constant.bits.to_le_bytes()[..element.bytes()]).ok()?).ok()
    }

    /// The array whose elements are those of all the parts, in order.
    pub(super) fn join<'a>(
        element: Element,
        shape: &[usize],
        parts: impl Iterator<Item = &'a Array> + Clone,
    ) -> Result<Self, ValueError> {
        let mut bytes = Bytes::zeroed(parts.clone().map(|part| part.as_bytes().len()).sum())?;
        let mut start = 0;
        for part in parts.map(Array::as_bytes) {
            bytes[start..][..part.len()].copy_from_slice(part);
            start += part.len();
        }
        Self::from_bytes(element, shape, bytes)
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements, over all axes.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The elements in row-major order, if they are of type `T`.
    pub fn as_slice<T: Item>(&self) -> Option<&[T]> {
        (T::ELEMENT == self.element).then(|| bytemuck::checked::try_cast_slice(self.as_bytes()).ok())?
    }

    /// The value of a scalar of type `T`.
    pub fn as_scalar<T: Item>(&self) -> Option<T> {
        self.as_slice().filter(|_| self.shape.is_empty())?.first().copied()
    }

    /// The elements as they lie in memory.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len() * self.element.bytes()]
    }

    /// The memory that holds the elements, for the executor to share.
    #[doc(hidden)]
    pub fn buffer(&self) -> &Arc<Bytes> {
        &self.bytes
    }

    /// The scalar at a row-major position. The two parts of a complex element count separately.
    #[doc(hidden)]
    pub fn constant(&self, index: usize) -> Constant {
        let ty = self.element.scalar();
        let bits = match ty.bytes() {
            1 => u64::from(self.bytes[index]),
            2 => u64::from(bytemuck::pod_read_unaligned::<u16>(&self.bytes[2 * index..][..2])),
            4 => u64::from(bytemuck::pod_read_unaligned::<u32>(&self.bytes[4 * index..][..4])),
            _ => bytemuck::pod_read_unaligned(&self.bytes[8 * index..][..8]),
        };
        Constant { ty, bits }
    }

    /// The same elements under another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, ValueError> {
        check_count(shape, self.len())?;
        Ok(Array { shape: shape.into(), ..self.clone() })
    }

    /// The same numbers as another type. Floats are rounded; any other change of value is an error: a fraction or an
    /// out-of-range number as an integer or a `bool`, or an imaginary part dropped.
    pub fn convert(&self, to: Element) -> Result<Self, ValueError> {
        if to == self.element {
            return Ok(self.clone());
        }
        let mut bytes = Bytes::zeroed(self.len().saturating_mul(to.bytes()))?;
        let blocks = bytes.par_chunks_mut(BLOCK * to.bytes()).enumerate();
        match blocks.filter_map(|(k, block)| self.convert_block(k * BLOCK, to, block).err()).min() {
            None => Self::from_bytes(to, &self.shape, bytes),
            Some(index) => Err(ValueError::DoesNotFit { value: super::show::element(self, index), element: to }),
        }
    }

    /// Fails with the position of the first element that does not fit.
    fn convert_block(&self, start: usize, to: Element, block: &mut [u8]) -> Result<(), usize> {
        fn each<A: Copy, B: bytemuck::Pod>(from: &[A], block: &mut [u8], convert: impl Fn(A) -> B) {
            bytemuck::cast_slice_mut(block).iter_mut().zip(from).for_each(|(slot, &x)| *slot = convert(x));
        }
        match (self.as_slice::<f64>(), self.as_slice::<f32>(), to) {
            (Some(from), _, Element::F32) => each(&from[start..], block, |x| x as f32),
            (_, Some(from), Element::F64) => each(&from[start..], block, f64::from),
            _ => {
                let size = to.scalar().bytes();
                for (index, slot) in (start..).zip(block.chunks_exact_mut(to.bytes())) {
                    let (re, im) = self.parts(index);
                    slot[..size].copy_from_slice(&fit(re, to.scalar()).ok_or(index)?.bits.to_le_bytes()[..size]);
                    match im {
                        Some(im) if to.is_complex() => {
                            slot[size..].copy_from_slice(&im.cast(to.scalar()).bits.to_le_bytes()[..size]);
                        }
                        Some(im) if im.to_float() != 0.0 => return Err(index),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// The element at a row-major position, and its imaginary part if it has one.
    pub(crate) fn parts(&self, index: usize) -> (Constant, Option<Constant>) {
        if self.element.is_complex() {
            (self.constant(2 * index), Some(self.constant(2 * index + 1)))
        } else {
            (self.constant(index), None)
        }
    }
}

fn fit(number: Constant, to: Scalar) -> Option<Constant> {
    if to.is_float() {
        return Some(number.cast(to));
    }
    let (least, greatest) = to.limits();
    let is_whole = !number.ty.is_float() || number.to_float().fract() == 0.0;
    (is_whole && (least..=greatest).contains(&number.to_int())).then(|| Constant::from_int(to, number.to_int()))
}

/// Arrays are equal when they have one type, one shape and the same bits, so NaN equals itself.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        self.element == other.element && self.shape == other.shape && self.as_bytes() == other.as_bytes()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} {}", self.element, self.shape, Value::from(self.clone()))
    }
}

/// Like `Vec`, the conversions give up when memory runs out. [`Array::new`] reports it instead.
pub(super) fn copied<T: Item>(shape: &[usize], items: &[T]) -> Array {
    Array::new(shape, items).unwrap_or_else(|_| std::alloc::handle_alloc_error(std::alloc::Layout::for_value(items)))
}

impl<T: Item> From<T> for Array {
    fn from(item: T) -> Self {
        copied(&[], &[item])
    }
}

impl<T: Item> From<&[T]> for Array {
    fn from(items: &[T]) -> Self {
        copied(&[items.len()], items)
    }
}

impl<T: Item> From<Vec<T>> for Array {
    fn from(items: Vec<T>) -> Self {
        items.as_slice().into()
    }
}
