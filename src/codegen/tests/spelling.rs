//! What the text must say, where the results of a run would not show it.

use shimmer_runtime::scalar::{Binary, Constant, Monoid, Scalar, Unary};

use super::builder::{Builder, at};
use crate::codegen::cuda::emit;
use crate::kernel::{Expr, Place, Reg, Stmt};

/// The kernel's own function, without the library before it.
fn function(k: &Builder) -> String {
    emit(&k.kernel, "test").text.split_once("extern \"C\"").unwrap().1.to_owned()
}

#[test]
fn a_name_cannot_become_code() {
    let source = emit(&Builder::new(1).kernel, "σ(); exp");
    assert_eq!(source.name, "shimmer______exp");
    assert!(source.text.is_ascii() && source.text.contains(" shimmer______exp(\n"));
}

#[test]
fn only_small_groups_that_share_nothing_are_packed() {
    let shape = |lanes, shared, barrier: bool| {
        let mut k = Builder::new(lanes);
        k.local(Scalar::F32, 4, shared);
        k.kernel.body.extend(barrier.then_some(Stmt::Barrier));
        let source = emit(&k.kernel, "test");
        (source.threads_per_block, source.groups_per_block)
    };
    assert_eq!([2, 32].map(|lanes| shape(lanes, false, false)), [(128, 64), (128, 4)]);
    assert_eq!([1, 64].map(|lanes| shape(lanes, false, false)), [(1, 1), (64, 1)]);
    assert_eq!([shape(8, true, false), shape(8, false, true)], [(8, 1), (8, 1)]);
}

#[test]
fn loops_are_unrolled_by_their_count() {
    let copy = |count: Option<i128>| {
        let mut k = Builder::new(64);
        let (input, output) = (k.buffer(Scalar::F32, false), k.buffer(Scalar::F32, true));
        let count = if let Some(count) = count { k.int(Scalar::I32, count) } else { k.scalar(Scalar::I32) };
        let base = k.int(Scalar::I32, 0);
        k.across(count, |k, _, _| {
            let value = k.load(Place { memory: input, base, stride: 1 });
            k.store(Place { memory: output, base, stride: 1 }, value);
        });
        function(&k)
    };
    assert!(copy(Some(1024)).contains("#pragma unroll\n") && !copy(Some(1024)).contains("if ("));
    assert!(copy(Some(1000)).contains("#pragma unroll\n") && copy(Some(1000)).contains("if ("));
    assert!(copy(Some(100_000)).contains("#pragma unroll 8\n"));
    assert!(copy(None).contains("#pragma unroll 4\n"));
}

#[test]
fn a_nest_of_short_loops_is_not_unrolled_without_bound() {
    fn nest(k: &mut Builder, sum: Reg, depth: u32) {
        let count = k.int(Scalar::I32, 16);
        k.each(count, |k, index| if depth == 1 { k.update(sum, Binary::Add, index) } else { nest(k, sum, depth - 1) });
    }
    let mut k = Builder::new(1);
    let sum = k.var(Scalar::I32, 0);
    nest(&mut k, sum, 5);
    assert_eq!(function(&k).matches("#pragma unroll\n").count(), 2);
}

#[test]
fn independent_combines_share_a_barrier() {
    let mut k = Builder::new(256);
    let value = k.scalar(Scalar::F32);
    let results = [Monoid::Add, Monoid::Max, Monoid::Min].map(|monoid| k.combine(monoid, value));
    assert_eq!(function(&k).matches("meet()").count(), 1);
    k.combine(Monoid::Add, results[1]);
    assert_eq!(function(&k).matches("meet()").count(), 2);
}

#[test]
fn rsqrt_skips_scaling_only_where_no_operand_is_subnormal() {
    // 1/√(softening + x × y) and 1/√(softening + x × y + x × x).
    let is_short = |softening: f64, same: bool, twice: bool| {
        let mut k = Builder::new(1);
        let [x, y] = [(); 2].map(|()| k.scalar(Scalar::F32));
        let mut sum = k.value(Scalar::F32, Expr::Constant(Constant::from_float(Scalar::F32, softening)));
        for other in [if same { x } else { y }].into_iter().chain(twice.then_some(x)) {
            let product = k.binary(Binary::Mul, x, other);
            sum = k.binary(Binary::Add, sum, product);
        }
        let (output, first) = (k.buffer(Scalar::F32, true), k.int(Scalar::I32, 0));
        let result = k.value(Scalar::F32, Expr::Unary(Unary::Rsqrt, sum));
        k.store(at(output, first), result);
        function(&k).contains("rsqrt_of_normal")
    };
    assert!(is_short(1e-4, true, true) && is_short(1e-4, false, false));
    assert!(!is_short(1e-4, false, true) && !is_short(0.0, true, true) && !is_short(1e-39, true, false));
}

#[test]
fn log_skips_special_values_only_where_there_are_none() {
    // log(f32(bits | mark) × factor)
    let is_short = |ty: Scalar, mark: i128, factor: f64| {
        let mut k = Builder::new(1);
        let (bits, mark) = (k.scalar(ty), k.int(ty, mark));
        let marked = k.binary(Binary::Or, bits, mark);
        let [whole, factor] = [Expr::Cast(marked), Expr::Constant(Constant::from_float(Scalar::F32, factor))]
            .map(|expr| k.value(Scalar::F32, expr));
        let product = k.binary(Binary::Mul, whole, factor);
        let (output, first) = (k.buffer(Scalar::F32, true), k.int(Scalar::I32, 0));
        let result = k.value(Scalar::F32, Expr::Unary(Unary::Log, product));
        k.store(at(output, first), result);
        function(&k).contains("log_of_normal")
    };
    assert!(is_short(Scalar::U32, 1, 1e-9) && is_short(Scalar::U16, 8, 3.0));
    assert!(!is_short(Scalar::U32, 0, 1.0) && !is_short(Scalar::I32, 1, 1.0));
    assert!([-1.0, 1e-39, 1e30, f64::NAN].into_iter().all(|factor| !is_short(Scalar::U32, 1, factor)));
}
