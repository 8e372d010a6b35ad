//! To and from the arrays of `ndarray`.

use ndarray::{ArrayBase, ArrayView, Data, Dimension};

use super::array::copied;
use super::{Item, Value};

/// Copies the elements, whatever their strides.
impl<S: Data<Elem: Item>, D: Dimension> From<&ArrayBase<S, D>> for Value {
    fn from(array: &ArrayBase<S, D>) -> Self {
        let rows = array.as_standard_layout();
        copied(array.shape(), rows.as_slice().expect("the layout is standard")).into()
    }
}

/// Copies the elements, whatever their strides.
impl<S: Data<Elem: Item>, D: Dimension> From<ArrayBase<S, D>> for Value {
    fn from(array: ArrayBase<S, D>) -> Self {
        (&array).into()
    }
}

impl Value {
    /// A view of the elements, with no copy, if they are of type `T` and have the axes of `D`.
    pub fn as_ndarray<T: Item, D: Dimension>(&self) -> Option<ArrayView<'_, T, D>> {
        ArrayView::from_shape(self.shape(), self.as_slice()?).ok()?.into_dimensionality().ok()
    }
}
