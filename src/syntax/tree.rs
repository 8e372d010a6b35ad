//! The syntax tree: what was written, with a span on every node.
//!
//! A tree exists for any text. An `Error` node stands where a mistake has already been reported, so a later stage
//! says nothing more about it, or about anything computed from it.

use std::sync::Arc;

use crate::source::Span;

/// A name in its one normal spelling: NFC, `θ` for `\theta`, `μ` for the micro sign, `f′` for `f'`.
pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    pub statements: Vec<Stmt>,
    /// Every comment in source order, markers included; documentation too.
    pub comments: Vec<Span>,
}

/// The statements under a header, however they were laid out.
#[derive(Clone, Debug, PartialEq)]
pub struct Body {
    pub statements: Vec<Stmt>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    pub kind: StmtKind,
    /// Includes the marks.
    pub span: Span,
    /// Only a `Bind`, a `Store`, a `Function` or a `Field` has any.
    pub marks: Vec<Mark>,
    /// The `///` lines right above, without their markers.
    pub doc: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    /// `x := e`, `x: real[n] := e`, `(q, r) := e`.
    Bind {
        pattern: Pattern,
        annotation: Option<Type>,
        value: Expr,
    },
    /// `x[i] := e`, `r.f := e` and the index definition `C[i, j] := e`. The place has at least one step.
    Store {
        place: Place,
        value: Expr,
    },
    /// `x += e`, `h[k] ×= e`. `op` is `Add`, `Subtract`, `Multiply` or `Divide`.
    Update {
        place: Place,
        op: BinaryOp,
        value: Expr,
    },
    /// `f(x) := body`.
    Function {
        name: Ident,
        function: Arc<Function>,
    },
    /// `ATTN n → 1000`, `ATTN x: f32[n]`, or both at once. At least one of the two is there.
    Input {
        name: Ident,
        annotation: Option<Type>,
        default: Option<Expr>,
    },
    /// `name: e`, or a bare `name` among commas. Only directly inside `ExprKind::Braces`.
    Field {
        name: Ident,
        value: Expr,
    },
    /// `IF`, each `ELSE IF`, and `ELSE`. With an `ELSE`, and one expression in every body, it is an `ExprKind::If`.
    If {
        branches: Vec<Branch>,
        otherwise: Option<Body>,
    },
    /// `∀ x ∈ xs {PARALLEL}: body`. A `∀` that starts a statement is always this, so it is the quantifier when its
    /// body is one bool expression.
    For {
        binders: Binders,
        hint: Option<LoopHint>,
        body: Body,
    },
    While {
        condition: Expr,
        body: Body,
    },
    /// `⟲ name := body`, `⟲: body`.
    Loop {
        label: Option<Ident>,
        body: Body,
    },
    Break {
        label: Option<Ident>,
    },
    Continue,
    Return(Option<Expr>),
    Print(Vec<Expr>),
    Assert {
        condition: Expr,
        message: Option<Expr>,
    },
    Use(Module),
    /// Empty for a bare `AWAIT`. `all_streams_complete()` is an ordinary call here.
    Await(Vec<Expr>),
    /// `PRECISION f32`. Neither the name nor the position is checked.
    Precision(Ident),
    /// `||| name |||` … `|||`.
    Block {
        name: Ident,
        body: Body,
    },
    /// A value, wherever it stands. `x = 1` has been refused, unless it gives a function or braces their value.
    Expr(Expr),
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    pub condition: Expr,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Module {
    /// `USE stats`
    Standard(Ident),
    /// `USE "kernels.shm"`
    File { path: String, span: Span },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub kind: MarkKind,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    /// `⭐`
    Output,
    /// `⬆`
    Export,
    /// `◊`
    Watch,
    /// `⊕`
    Label,
    /// `ATTN_GPU`, `INTER_AGENT_ATTENTION_GPU`
    PreferGpu,
}

/// `{PARALLEL}`, or with `prefer_gpu`, `{PARALLEL_GPU}` and `{CUDA_PARALLEL}`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoopHint {
    pub prefer_gpu: bool,
    pub span: Span,
}

/// A definition or a lambda. A lambda's body is one expression statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub body: Body,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: Ident,
    pub annotation: Option<Type>,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PatternKind {
    Name(Name),
    Tuple(Vec<Pattern>),
    Array(Vec<Pattern>),
    Record(Vec<Ident>),
}

/// A variable, or a part of one: `agents[i].mass`.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub root: Ident,
    pub steps: Vec<Step>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Field(Ident),
    /// The span is that of the brackets.
    Index(Vec<Subscript>, Span),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subscript {
    /// An index, an array of them, a mask, a column's name, or the name `newaxis`.
    At(Expr),
    Slice {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        step: Option<Box<Expr>>,
        span: Span,
    },
    /// `i ∈ 0..<n`. Only in a `Place`.
    Ranged {
        index: Ident,
        range: Expr,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    /// `real`, `f32`. Any name parses.
    Named(Name),
    /// `f32[n, 3]`
    Array {
        element: Box<Type>,
        sizes: Vec<Expr>,
    },
    Record(Vec<(Ident, Type)>),
    Tuple(Vec<Type>),
}

/// `i ∈ I, j ∈ 0..<i where j ≠ 3`
#[derive(Clone, Debug, PartialEq)]
pub struct Binders {
    /// Never empty.
    pub items: Vec<Binder>,
    pub filter: Option<Box<Expr>>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binder {
    pub pattern: Pattern,
    /// `None` in `∑ k: …`, where the pattern is a name that takes its range from the axes it indexes.
    pub source: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// Never negative: a minus is a `Unary`.
    Int(u64),
    /// `whole` for `1e6` and `2.0`, which serve where an integer is needed. A duration is in seconds, and never whole.
    Float {
        value: f64,
        whole: bool,
    },
    Text(Vec<TextPart>),
    /// The constants are names too: `π`, `pi`, `e`, `im`, `∞`, `infinity`, `nan`, `true`, `false`.
    Name(Name),
    Paren(Box<Expr>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    /// `[x² ∀ x ∈ xs where x > 0]`
    Comprehension {
        element: Box<Expr>,
        binders: Binders,
    },
    /// `{…}` as a value: that of its last statement if that is an expression, else a record.
    Braces(Vec<Stmt>),
    Unary {
        op: UnaryOp,
        operand: Box<Expr>,
    },
    /// Left-deep, so a long sum is a deep tree.
    Binary {
        op: BinaryOp,
        op_span: Span,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// `2π`, `3x²`, `2(a + b)`: a product, in which `number` is an `Int` or a `Float`.
    Coefficient {
        number: Box<Expr>,
        factor: Box<Expr>,
    },
    /// `x^y`, `x²`. The exponent of `x⁻¹` is a `Negate` of an `Int`, as in `x^-1`.
    Power {
        base: Box<Expr>,
        exponent: Box<Expr>,
        superscript: bool,
    },
    /// `a < b`, `0 ≤ x < 1`. `rest` is never empty.
    Compare {
        first: Box<Expr>,
        rest: Vec<Comparison>,
    },
    /// `a ≈ b`, `a ≈ b ± tolerance`
    Approx {
        left: Box<Expr>,
        right: Box<Expr>,
        tolerance: Option<Box<Expr>>,
    },
    Range {
        start: Box<Expr>,
        end: Box<Expr>,
        inclusive: bool,
    },
    /// `max(x)` and `mean(x, axis: 0)` are calls like any other, as those names may be shadowed.
    Call {
        callee: Box<Expr>,
        arguments: Vec<Argument>,
    },
    Index {
        base: Box<Expr>,
        subscripts: Vec<Subscript>,
    },
    /// `A.T` too: only its type tells a transpose from a record's field `T`.
    Field {
        base: Box<Expr>,
        name: Ident,
    },
    /// `∑(A, axis: 0)`, or with one argument and no parentheses, `∑ x` and `max x`.
    Reduce {
        reducer: Reducer,
        arguments: Vec<Argument>,
        parenthesised: bool,
    },
    /// `∑ k ∈ K: e`, `max k: e`, `∃ x ∈ xs: test`. `∑∀agents(agent.mass)` is written out as one, with `shorthand`.
    Reduction {
        reducer: Reducer,
        binders: Binders,
        body: Box<Expr>,
        shorthand: bool,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Lambda(Arc<Function>),
    /// `∂y/∂x`. `of` is a `Name`, a `Paren`, or a call, field or index of one. `by` has an entry for each order, so
    /// `∂²y/∂x²` has `x` twice. Each is a `Name`, a `Field` of one, or an `Array` of those.
    Derivative {
        of: Box<Expr>,
        by: Vec<Expr>,
    },
    Integral(Box<Integral>),
    /// `∀⊗→Σ◈`
    Pipeline(Vec<Stage>),
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TextPart {
    /// With escapes and doubled braces resolved.
    Literal(String),
    /// `{value}`, `{value:.3f}`
    Value { value: Expr, format: Option<FormatCode> },
}

/// What follows the colon in `{value:.3f}`, unchecked.
#[derive(Clone, Debug, PartialEq)]
pub struct FormatCode {
    pub code: String,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// The `axis` of `axis: 0`.
    pub name: Option<Ident>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub op: CompareOp,
    pub op_span: Span,
    pub right: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Integral {
    pub integrand: Expr,
    /// The `x` of `dx`, with the span of both letters.
    pub variable: Ident,
    /// `from a to b`
    pub limits: Option<(Expr, Expr)>,
    /// `within 1e-6`
    pub tolerance: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stage {
    /// How many `∀` stand before the operator. Each applies it item by item, one axis further in.
    pub each: usize,
    pub op: StageOp,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageOp {
    Unary(UnaryOp),
    /// `-` is `Subtract`, whatever it is given.
    Binary(BinaryOp),
    Reduce(Reducer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Plus,
    Not,
    /// `√x`, and `√(x)`, whose operand is a `Paren`.
    Root,
    /// `|x|`
    Abs,
    /// `‖x‖`
    Norm,
    Floor,
    Ceil,
    /// `Aᵀ`
    Transpose,
    /// `A†`
    Adjoint,
    /// `∇f`. `∇f(x)` is a call of it.
    Gradient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    In,
    NotIn,
    Subset,
    Superset,
    BitAnd,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Union,
    Multiply,
    Divide,
    /// `%`, `mod`
    Remainder,
    /// `⊗`
    Contract,
    /// `·`
    Dot,
    Intersect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareOp {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reducer {
    Sum,
    Product,
    Max,
    Min,
    ArgMax,
    ArgMin,
    Mean,
    Count,
    LogSumExp,
    /// `∀`
    All,
    /// `∃`
    Any,
}

impl Place {
    /// Those of every step.
    pub fn subscripts(&self) -> impl Iterator<Item = &Subscript> {
        self.steps.iter().flat_map(|step| if let Step::Index(subscripts, _) = step { &subscripts[..] } else { &[] })
    }
}

impl Pattern {
    /// The names that it binds, and where each stands.
    pub fn names(&self) -> Vec<(&Name, Span)> {
        match &self.kind {
            PatternKind::Name(name) => vec![(name, self.span)],
            PatternKind::Tuple(items) | PatternKind::Array(items) => items.iter().flat_map(Pattern::names).collect(),
            PatternKind::Record(fields) => fields.iter().map(|field| (&field.name, field.span)).collect(),
        }
    }
}

impl BinaryOp {
    pub fn is_bitwise(self) -> bool {
        matches!(self, Self::BitAnd | Self::BitXor | Self::ShiftLeft | Self::ShiftRight)
    }

    /// Whether it binds as `×` does.
    pub fn is_product(self) -> bool {
        matches!(self, Self::Multiply | Self::Divide | Self::Remainder | Self::Contract | Self::Dot | Self::Intersect)
    }

    /// Whether it binds as `+` or `×` does.
    pub fn is_arithmetic(self) -> bool {
        matches!(self, Self::Add | Self::Subtract | Self::Union) || self.is_product()
    }
}
