//! A compiled program that is called again and again takes no more memory. The count is of the whole process, so this
//! test has one to itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use shimmer_lang::{Inputs, ShimmerCompiler};

struct Counting(AtomicUsize);

// SAFETY: it leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static HELD: Counting = Counting(AtomicUsize::new(0));

const SOURCE: &str = "ATTN x: real[n]\nATTN k → 0\nATTN name → \"\"\n\
                      ⭐ y := x[k] × cumsum(x)\n⭐ label := \"{name}: {∑ x}\"";

#[test]
fn a_hundred_thousand_calls_leak_nothing() {
    let program = ShimmerCompiler::new().compile(SOURCE).unwrap();
    // Each call has a text of its own, and one in eight fails.
    let call = |turn: usize| {
        let (n, fails) = (1 + turn % 3, turn % 8 == 7);
        let inputs = Inputs::new().with("x", vec![2.0; n]).with("k", if fails { 9i64 } else { 0 });
        let outputs = program.run(inputs.with("name", turn.to_string().as_str()));
        let last = outputs.ok().map(|outputs| outputs["y"].as_slice::<f64>().unwrap()[n - 1]);
        assert_eq!(last, (!fails).then_some(4.0 * n as f64));
    };
    let held_after = |first: usize, count: usize| {
        thread::scope(|scope| {
            for own in 0..4 {
                scope.spawn(move || (first + own * count / 4..).take(count / 4).for_each(call));
            }
        });
        HELD.0.load(Relaxed)
    };
    let warm = held_after(0, 10_000);
    let later = held_after(10_000, 100_000);
    assert!(later < warm + 100_000, "under a byte a call is allowed, but {warm} bytes became {later}");
}
