//! Routines made from a function of elements: once, on each lane, across the lanes, and as the test of a jump.

use std::marker::PhantomData;

use super::bytecode::CHUNK;
use super::machine::{
    Chunk, Element, InstructionSet, Routine, Run, Slots, State, Step, baseline, end_chunk, jump, proceed,
};

/// A total function of up to three elements.
pub trait Function {
    type A: Element;
    type B: Element;
    type C: Element;
    type Out: Element;

    /// Free of branches where it can be, so that it compiles to vector code.
    fn apply<const FMA: bool>(a: Self::A, b: Self::B, c: Self::C) -> Self::Out;

    /// Whether the operands are among the rare ones that `apply` gets wrong.
    #[inline(always)]
    fn is_hard(_: Self::A, _: Self::B) -> bool {
        false
    }

    /// The result for hard operands.
    fn slowly(_: Self::A, _: Self::B) -> Self::Out {
        Self::Out::default()
    }
}

/// A value of a new type that implements [`Function`]. Its body may use the constant `FMA`, and may be followed by
/// `if |a, b| hard => slow result`.
macro_rules! function {
    (|$a:ident: $A:ty| -> $Out:ty { $body:expr } $($rest:tt)*) => {
        function!(|$a: $A, _b: $crate::cpu::machine::Absent| -> $Out { $body } $($rest)*)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty| -> $Out:ty { $body:expr } $($rest:tt)*) => {
        function!(|$a: $A, $b: $B, _c: $crate::cpu::machine::Absent| -> $Out { $body } $($rest)*)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| -> $Out:ty { $body:expr }
        $(if |$x:ident, $y:ident| $hard:expr => $slow:expr)?) => {{
        struct Anonymous;
        impl $crate::cpu::function::Function for Anonymous {
            type A = $A;
            type B = $B;
            type C = $C;
            type Out = $Out;

            #[inline(always)]
            fn apply<const FMA: bool>($a: $A, $b: $B, $c: $C) -> $Out {
                $body
            }
            $(
                #[inline(always)]
                fn is_hard($x: $A, $y: $B) -> bool {
                    $hard
                }

                fn slowly($x: $A, $y: $B) -> $Out {
                    $slow
                }
            )?
        }
        Anonymous
    }};
}
pub(super) use function;

/// The ways to run one function.
#[derive(Clone, Copy)]
pub struct Routines {
    pub uniform: Run,
    pub varying: Run,
    /// Jumps if the uniform result equals the step's third operand, which is 0 or 1 and no slot.
    pub branch: Option<Run>,
    pub combine: Option<Run>,
}

impl Routines {
    /// The uniform routine alone.
    pub fn once<F: Function>(_: F) -> Run {
        baseline::<Once<F>>
    }

    /// For a function that is seldom used, or that has no vector form.
    pub fn cold<F: Function>(_: InstructionSet, _: F) -> Self {
        Routines { uniform: baseline::<Once<F>>, varying: baseline::<Map<F>>, branch: None, combine: None }
    }

    pub fn hot<F: Function>(set: InstructionSet, _: F) -> Self {
        Routines { uniform: baseline::<Once<F>>, varying: set.vector::<Map<F>>(), branch: None, combine: None }
    }

    /// For a function whose scalar form needs the newer instructions too.
    pub fn fused<F: Function>(set: InstructionSet, _: F) -> Self {
        Routines { uniform: set.scalar::<Once<F>>(), varying: set.vector::<Map<F>>(), branch: None, combine: None }
    }

    /// For the commonest arithmetic, where the loop would cost as much as its body.
    pub fn hottest<F: Function>(set: InstructionSet, _: F) -> Self {
        let varying = set.vector::<Map<F, true>>();
        Routines { uniform: set.scalar::<Once<F>>(), varying, branch: None, combine: None }
    }

    pub fn test<F: Function<Out = u8>>(set: InstructionSet, function: F) -> Self {
        Routines { branch: Some(branch::<F>), ..Self::hot(set, function) }
    }

    pub fn monoid<T: Element, F: Function<A = T, B = T, Out = T>>(set: InstructionSet, function: F) -> Self {
        Routines { combine: Some(baseline::<Combine<F>>), ..Self::hot(set, function) }
    }

    pub fn hot_monoid<T: Element, F: Function<A = T, B = T, Out = T>>(set: InstructionSet, function: F) -> Self {
        Routines { combine: Some(set.vector::<Combine<F>>()), ..Self::hottest(set, function) }
    }
}

#[inline(always)]
fn evaluate<F: Function, const FMA: bool>(a: F::A, b: F::B, c: F::C) -> F::Out {
    if F::is_hard(a, b) { F::slowly(a, b) } else { F::apply::<FMA>(a, b, c) }
}

struct Once<F>(PhantomData<F>);

impl<F: Function> Routine for Once<F> {
    #[inline(always)]
    unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, _: &mut State) {
        let [a, b, c, _] = step.inputs;
        // SAFETY: by the contract, the operands are prepared slots of this program.
        unsafe { slots.set(step.out, evaluate::<F, FMA>(slots.get(a), slots.get(b), slots.get(c))) }
    }
}

unsafe fn branch<F: Function<Out = u8>>(step: *const Step, slots: Slots, state: &mut State) -> *const Step {
    // SAFETY: by the contract, the operands are prepared slots, and both ways on are steps.
    unsafe {
        let [a, b, when, _] = (*step).inputs;
        let result = evaluate::<F, false>(slots.get(a), slots.get(b), F::C::default());
        if u32::from(result) == when.0 { jump(step) } else { proceed(step, slots, state) }
    }
}

/// A whole chunk is computed before any of it is written, so the result may lie where an operand does.
#[inline(always)]
fn map_chunk<F: Function, const FMA: bool>(a: &Chunk<F::A>, b: &Chunk<F::B>, c: &Chunk<F::C>) -> Chunk<F::Out> {
    let mut out = [F::Out::default(); CHUNK];
    let mut any_hard = false;
    let mut lane = 0;
    while lane < CHUNK {
        out[lane] = F::apply::<FMA>(a[lane], b[lane], c[lane]);
        any_hard |= F::is_hard(a[lane], b[lane]);
        lane += 1;
    }
    if any_hard { mend::<F>(a, b, out) } else { out }
}

#[cold]
#[inline(never)]
fn mend<F: Function>(a: &Chunk<F::A>, b: &Chunk<F::B>, mut out: Chunk<F::Out>) -> Chunk<F::Out> {
    for lane in 0..CHUNK {
        if F::is_hard(a[lane], b[lane]) {
            out[lane] = F::slowly(a[lane], b[lane]);
        }
    }
    out
}

struct Map<F, const UNROLL: bool = false>(PhantomData<F>);

impl<F: Function, const UNROLL: bool> Routine for Map<F, UNROLL> {
    #[inline(always)]
    unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, state: &mut State) {
        // SAFETY: operands that vary have room for every active lane, in whole chunks.
        unsafe {
            let mut a = slots.chunks(step.inputs[0], &mut state.spares[0]);
            let mut b = slots.chunks(step.inputs[1], &mut state.spares[1]);
            let mut c = slots.chunks(step.inputs[2], &mut state.spares[2]);
            let mut out = slots.address::<F::Out>(step.out);
            let end = out.wrapping_add(state.active);
            while UNROLL && out.wrapping_add(3 * CHUNK) < end {
                for _ in 0..4 {
                    *out.cast() = map_chunk::<F, FMA>(a.next(), b.next(), c.next());
                    out = out.wrapping_add(CHUNK);
                    end_chunk();
                }
            }
            while out < end {
                *out.cast() = map_chunk::<F, FMA>(a.next(), b.next(), c.next());
                out = out.wrapping_add(CHUNK);
                end_chunk();
            }
        }
    }
}

/// A tree: the upper half of the lanes joins the lower, until one lane is left.
struct Combine<F>(PhantomData<F>);

impl<T: Element, F: Function<A = T, B = T, Out = T>> Routine for Combine<F> {
    #[inline(always)]
    unsafe fn run<const FMA: bool>(step: &Step, slots: Slots, state: &mut State) {
        let absent = [F::C::default(); CHUNK];
        // SAFETY: the terms and the spare have room for every active lane, in whole chunks.
        unsafe {
            let mut from = slots.address::<Chunk<T>>(step.inputs[0]);
            let spare = slots.address::<Chunk<T>>(step.inputs[1]);
            let mut chunks = state.lanes / CHUNK;
            while chunks > 1 {
                let (pairs, left) = (chunks / 2, chunks.div_ceil(2));
                for low in 0..pairs {
                    let (a, b) = (&*from.wrapping_add(low), &*from.wrapping_add(left).wrapping_add(low));
                    *spare.wrapping_add(low) = map_chunk::<F, FMA>(a, b, &absent);
                    end_chunk();
                }
                if left > pairs {
                    *spare.wrapping_add(pairs) = *from.wrapping_add(pairs);
                }
                (from, chunks) = (spare, left);
            }
            let mut last = *from;
            for half in [8, 4, 2, 1] {
                for lane in 0..half {
                    last[lane] = F::apply::<FMA>(last[lane], last[lane + half], absent[0]);
                }
            }
            slots.set(step.out, last[0]);
        }
    }
}
