//! What the keywords and the symbols are for.

use super::{Entry, Kind};

pub fn entries() -> impl Iterator<Item = Entry> {
    let each = |kind, table: &'static [Row]| {
        table.iter().map(move |&(name, form, doc)| Entry { signature: form.to_owned(), ..Entry::new(name, kind, doc) })
    };
    each(Kind::Keyword, KEYWORDS).chain(each(Kind::Symbol, SYMBOLS))
}

/// The usual spelling, a form in which it stands, and what that means.
type Row = (&'static str, &'static str, &'static str);

const KEYWORDS: &[Row] = &[
    ("IF", "IF c → a ELSE b", "Chooses a body or a value. With an array `c`, it chooses element by element."),
    ("ELSE", "IF c → a ELSE b", "What is chosen where the condition fails."),
    ("WHILE", "WHILE c: body", "Repeats while the condition holds. Names first bound inside stay inside."),
    ("BREAK", "BREAK", "Leaves the innermost loop, or with a name, the `⟲` of that name."),
    ("CONTINUE", "CONTINUE", "Goes on to the loop's next turn."),
    ("RETURN", "RETURN e", "Leaves a function with this value. Otherwise its value is its last line."),
    ("PRINT", "PRINT a, b", "Prints one line, with a space between the items."),
    ("ASSERT", "ASSERT c, \"why\"", "A run-time error unless the condition holds for every element."),
    ("USE", "USE stats", "Brings in a standard module, or with a path in quotes, a file of your own."),
    ("AWAIT", "AWAIT a, b", "Waits for streams. It never changes a result."),
    ("ATTN", "ATTN n → 1000", "An input, which `--set` replaces. `ATTN x: f32[n]` has no default, and is required."),
    ("ATTN_GPU", "ATTN_GPU y := e", "Prefers the GPU for this binding, whatever its size."),
    ("PRECISION", "PRECISION f32", "As the first statement, makes `real` single precision."),
];

const SYMBOLS: &[Row] = &[
    ("∑", "∑ k ∈ 1..=n: 1/k²", "A sum over a binder, of all elements (`∑ x`), or along an axis (`∑(A, axis: 0)`)."),
    ("∏", "∏ k ∈ 1..=n: k", "A product, in the same forms as `∑`."),
    ("∫", "∫ e dx from a to b", "An adaptive integral. With no limits, it integrates samples by trapezoids."),
    ("∂", "∂y/∂x", "The exact derivative of `y` by the binding `x`. Its shape is `y`'s, then `x`'s."),
    ("∇", "∇f", "The function that gives the gradient of `f` in its first parameter."),
    ("∀", "∀ x ∈ xs: body", "A loop, parallel where its turns are independent. Of one test, whether it always holds."),
    ("∃", "∃ x ∈ xs: test", "Whether the test holds for some item."),
    ("∈", "x ∈ xs", "Whether `x` is an item of `xs`. In a binder, `x` takes each item in turn."),
    ("∉", "x ∉ xs", "Whether `x` is no item of `xs`."),
    ("⊆", "a ⊆ b", "Whether every item of `a` is in `b`."),
    ("⊇", "a ⊇ b", "Whether every item of `b` is in `a`."),
    ("∪", "a ∪ b", "The distinct items that are in either, in order."),
    ("∩", "a ∩ b", "The distinct items that are in both, in order."),
    ("∧", "a ∧ b", "Whether both hold. After a false scalar, `b` is not evaluated."),
    ("∨", "a ∨ b", "Whether either holds. After a true scalar, `b` is not evaluated."),
    ("¬", "¬a", "Whether `a` fails."),
    ("≤", "a ≤ b", "Less or equal. Comparisons chain: `0 ≤ x < 1`."),
    ("≥", "a ≥ b", "Greater or equal."),
    ("≠", "a ≠ b", "Not equal."),
    ("≈", "a ≈ b", "Equal to within √ε of the type, relative or absolute."),
    ("±", "a ≈ b ± tolerance", "How far apart the two sides of an `≈` may be."),
    ("×", "a × b", "The product, element by element. For matrices, see `⊗`."),
    ("/", "a / b", "The quotient, which is always a float. `div(a, b)` rounds down."),
    ("-", "a - b", "The difference, or with nothing before it, the negative."),
    ("·", "a · b", "The dot product of two real vectors, or `×` if either is a scalar."),
    ("⊗", "A ⊗ B", "The matrix product, of vectors, matrices and batches of them."),
    ("⊕", "a ⊕ b", "The bits that are set in just one integer. Before a binding, a label with no effect."),
    ("√", "√x", "The square root."),
    ("ᵀ", "Aᵀ", "The transpose, which swaps the last two axes."),
    ("†", "A†", "The conjugate transpose."),
    ("‖", "‖x‖", "The root of the sum of the squares of all elements."),
    ("⌊", "⌊x⌋", "Rounds down, to an `int`."),
    ("⌋", "⌊x⌋", "Rounds down, to an `int`."),
    ("⌈", "⌈x⌉", "Rounds up, to an `int`."),
    ("⌉", "⌈x⌉", "Rounds up, to an `int`."),
    ("→", "IF c → body", "Ends a header, gives an input its default, or parts the stages of a pipeline."),
    ("↦", "x ↦ e", "A function with no name."),
    ("⟲", "⟲: body", "Repeats until `BREAK`. Names bound on every way out keep their last value."),
    ("⭐", "⭐ y := e", "An output: the value of `y` when its block ends."),
    ("⬆", "⬆ y := e", "Also binds `y` in what encloses this block, when the block closes."),
    ("◊", "◊ y := e", "Watches `y`: `--trace` prints it each time it is bound."),
    ("◈", "∀⊗→Σ◈", "Ends a pipeline, which is a function written in glyphs alone."),
    ("..<", "a..<b", "The integers from `a` up to `b`, which is left out."),
    ("..=", "a..=b", "The integers from `a` up to `b`, which is taken in."),
    ("|||", "||| name |||", "Opens a block, which a bare `|||` closes. `name` is then the record of its bindings."),
];
