//! The routines of linear algebra that every device has. Each works in place on one array, whose leading axes are a batch.
//!
//! A complex array ends in one more axis, of 2. Matrices lie by columns: element `[j, i]` is in row `i` of column `j`.

use crate::scalar::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Algebra {
    /// `[batch…, n + 1, n]`: turns the first `n` columns into `L` and `U`, by partial pivoting. Element `k` of the last
    /// becomes the row that step `k` swapped with row `k`. A pivot of 0 stays 0, and the other factors stay finite.
    Factor { complex: bool },
    /// `[batch…, more…, n]`: solves for each vector with the factors of its item of the batch, which are another array.
    /// With `adjoint` the matrix is transposed and conjugated.
    Substitute { complex: bool, adjoint: bool },
    /// `[batch…, n]`, complex: the discrete Fourier transform. Neither direction divides by `n`.
    Fourier { inverse: bool },
    /// `[batch…, n, length]`: each column starts as one of the matrix, and ends as one of each result in turn. The last
    /// row is real. It has the values, if there are any, and is NaN if the routine has failed.
    Decompose { kind: Decomposition, complex: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Decomposition {
    /// Gives `L`, with anything above its diagonal.
    Cholesky,
    /// Of a matrix that is not wide. Gives `Q`, and then `R` with anything below its diagonal.
    Qr,
    /// Of a Hermitian matrix. Gives the vectors, and the values in ascending order.
    Eigen,
    /// Of a matrix that is not wide. Gives `U`, `Vᴴ`, and the values in descending order.
    Singular,
}

impl Decomposition {
    /// Whether a square matrix follows the one that is shaped like the input.
    pub fn has_second_factor(self) -> bool {
        matches!(self, Decomposition::Qr | Decomposition::Singular)
    }

    /// The rows of the matrix, when its `n` columns are this long.
    pub fn matrix_rows(self, length: usize, n: usize) -> usize {
        length - 1 - if self.has_second_factor() { n } else { 0 }
    }
}

impl Algebra {
    pub fn is_complex(self) -> bool {
        match self {
            Algebra::Factor { complex } | Algebra::Substitute { complex, .. } | Algebra::Decompose { complex, .. } => {
                complex
            }
            Algebra::Fourier { .. } => true,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Algebra::Factor { .. } => "an LU factorisation",
            Algebra::Substitute { .. } => "a solve with LU factors",
            Algebra::Fourier { .. } => "a Fourier transform",
            Algebra::Decompose { kind: Decomposition::Cholesky, .. } => "a Cholesky factorisation",
            Algebra::Decompose { kind: Decomposition::Qr, .. } => "a QR factorisation",
            Algebra::Decompose { kind: Decomposition::Eigen, .. } => "an eigendecomposition",
            Algebra::Decompose { kind: Decomposition::Singular, .. } => "a singular value decomposition",
        }
    }
}

/// A routine with its sizes, none of which is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Job {
    pub routine: Algebra,
    /// `F32` or `F64`.
    pub element: Scalar,
    pub batch: usize,
    /// How many vectors each item of the batch has.
    pub vectors: usize,
    pub length: usize,
}

impl Job {
    /// The job on an array of this shape, unless that is empty. `factors` is the shape of the factors, if there are any.
    pub fn new(routine: Algebra, element: Scalar, shape: &[usize], factors: Option<&[usize]>) -> Option<Job> {
        let parts = usize::from(routine.is_complex());
        let (&length, outer) = shape[..shape.len() - parts].split_last()?;
        let (batch, vectors) = outer.split_at(match routine {
            Algebra::Fourier { .. } => outer.len(),
            _ => factors.unwrap_or(shape).len() - parts - 2,
        });
        let count = |sizes: &[usize]| sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size));
        (!shape.contains(&0)).then(|| Job { routine, element, batch: count(batch), vectors: count(vectors), length })
    }

    /// The bytes of one real or complex number.
    pub fn number_bytes(&self) -> usize {
        self.element.bytes() << usize::from(self.routine.is_complex())
    }

    pub fn bytes(&self) -> usize {
        self.batch * self.vectors * self.length * self.number_bytes()
    }

    /// The bytes of the factors that it reads.
    pub fn factor_bytes(&self) -> usize {
        match self.routine {
            Algebra::Substitute { .. } => self.batch * (self.length + 1) * self.length * self.number_bytes(),
            _ => 0,
        }
    }
}
