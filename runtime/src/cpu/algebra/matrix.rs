//! Real and complex numbers under one name, and views of matrices of them.

use std::marker::PhantomData;
use std::ops::{Mul, MulAssign, Neg, SubAssign};

use bytemuck::Pod;
use gemm::Parallelism;
use num_complex::Complex;

/// A product with fewer multiplications than this stays on the calling thread.
const PARALLEL_WORK: usize = 1 << 21;

pub trait Number:
    Pod + Send + Sync + PartialEq + Mul<Output = Self> + Neg<Output = Self> + MulAssign + SubAssign
{
    fn from_count(count: usize) -> Self;
    fn to_count(self) -> usize;
    /// What pivots are chosen by.
    fn size(self) -> f64;
    fn conjugate(self) -> Self;
    fn over(self, divisor: Self) -> Self;
}

macro_rules! numbers {
    ($real:ty) => {
        impl Number for $real {
            fn from_count(count: usize) -> Self {
                count as $real
            }

            fn to_count(self) -> usize {
                self as usize
            }

            fn size(self) -> f64 {
                self.abs().into()
            }

            fn conjugate(self) -> Self {
                self
            }

            fn over(self, divisor: Self) -> Self {
                self / divisor
            }
        }

        impl Number for Complex<$real> {
            fn from_count(count: usize) -> Self {
                Complex::new(count as $real, 0.0)
            }

            fn to_count(self) -> usize {
                self.re as usize
            }

            fn size(self) -> f64 {
                self.re.size() + self.im.size()
            }

            fn conjugate(self) -> Self {
                self.conj()
            }

            fn over(self, divisor: Self) -> Self {
                if self == divisor && divisor.size().is_normal() {
                    return Self::from_count(1);
                }
                // Scaling keeps the squares in range.
                let scaled = divisor / divisor.re.abs().max(divisor.im.abs());
                self * scaled.conj() / (divisor.re * scaled.re + divisor.im * scaled.im)
            }
        }
    };
}

numbers!(f32);
numbers!(f64);

/// Part of a matrix that lies by columns. Each column but the last is `stride` long.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    start: *const T,
    pub rows: usize,
    pub columns: usize,
    stride: usize,
    elements: PhantomData<&'a [T]>,
}

/// The same, where no other view has its elements.
pub struct ViewMut<'a, T>(View<'a, T>);

// SAFETY: a view is a shared borrow of its elements, or inside a `ViewMut` a unique one.
unsafe impl<T: Send + Sync> Send for View<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for View<'_, T> {}

impl<'a, T: Number> View<'a, T> {
    pub fn new(elements: &'a [T], rows: usize) -> Self {
        View { start: elements.as_ptr(), rows, columns: elements.len() / rows, stride: rows, elements: PhantomData }
    }

    pub fn split_rows(self, at: usize) -> (Self, Self) {
        assert!(at <= self.rows);
        (View { rows: at, ..self }, View { start: self.start.wrapping_add(at), rows: self.rows - at, ..self })
    }

    pub fn split_columns(self, at: usize) -> (Self, Self) {
        assert!(at <= self.columns);
        let start = self.start.wrapping_add(at * self.stride);
        (View { columns: at, ..self }, View { start, columns: self.columns - at, ..self })
    }

    pub fn column(self, column: usize) -> &'a [T] {
        assert!(column < self.columns);
        // SAFETY: the column lies within the view.
        unsafe { std::slice::from_raw_parts(self.start.add(column * self.stride), self.rows) }
    }
}

impl<'a, T: Number> ViewMut<'a, T> {
    pub fn new(elements: &'a mut [T], rows: usize) -> Self {
        let columns = elements.len() / rows;
        ViewMut(View { start: elements.as_mut_ptr(), rows, columns, stride: rows, elements: PhantomData })
    }

    pub fn view(&self) -> View<'_, T> {
        self.0
    }

    pub fn split_rows(&mut self, at: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
        let (top, bottom) = self.0.split_rows(at);
        (ViewMut(top), ViewMut(bottom))
    }

    pub fn split_columns(&mut self, at: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
        let (left, right) = self.0.split_columns(at);
        (ViewMut(left), ViewMut(right))
    }

    pub fn column(&mut self, column: usize) -> &mut [T] {
        assert!(column < self.0.columns);
        // SAFETY: the column lies within the view, which is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.0.start.add(column * self.0.stride).cast_mut(), self.0.rows) }
    }

    /// Subtracts `left × right`, or with `adjoint` the same with the conjugate transpose of `left`.
    pub fn subtract_product(&mut self, left: View<T>, adjoint: bool, right: View<T>) {
        let (out, depth) = (self.0, right.rows);
        let (left_shape, left_strides) = if adjoint {
            ((left.columns, left.rows), [1, left.stride])
        } else {
            ((left.rows, left.columns), [left.stride, 1])
        };
        assert!(left_shape == (out.rows, depth) && right.columns == out.columns);
        // `gemm` shares out rows and columns but never the sum, so this choice does not change the bits.
        let is_large = out.rows * out.columns * depth >= PARALLEL_WORK;
        let one = T::from_count(1);
        // SAFETY: the shapes agree, and the result is borrowed uniquely.
        #[rustfmt::skip]
        unsafe {
            gemm::gemm(
                out.rows, out.columns, depth,
                out.start.cast_mut(), out.stride as isize, 1, true,
                left.start, left_strides[0] as isize, left_strides[1] as isize,
                right.start, right.stride as isize, 1,
                one, -one, false, adjoint, false,
                if is_large { Parallelism::Rayon(0) } else { Parallelism::None },
            );
        };
    }
}
