//! How the flat arrays of a running program make up the values that its user sees.

/// The structure of a value. Its *leaves* are its arrays and scalars, in the order written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Leaf,
    /// One leaf of floats, whose last axis holds the real and the imaginary part.
    Complex,
    Record(Vec<(String, Layout)>),
    Tuple(Vec<Layout>),
    /// An array of records or tuples, whose axes are the first `rank` of every leaf within.
    Rows {
        rank: usize,
        item: Box<Layout>,
    },
}

/// Text with values filled in. Each value takes its leaves in turn from one list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// A value, with a format code that the compiler has checked.
    Value(Layout, Option<String>),
}

/// Something that a program does to the world.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Prints one line.
    Print(Template),
    /// Prints one line about a watched binding, to standard error.
    Trace(Template),
    /// Writes a data file. The first leaf is its path.
    Save(Layout),
    /// Draws the record that [`Figure`](crate::picture::Figure) describes: into its `file`, or else as printed lines.
    Draw(Picture, Layout),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Picture {
    Lines,
    Dots,
    Heatmap,
}
