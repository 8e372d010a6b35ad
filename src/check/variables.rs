//! The variables of one scope.
//!
//! Each branch, loop and function keeps a copy, changes a few names and compares the two. So this is a trie by hash
//! whose copies share all that they have not changed, and none of those steps grows with the length of the program.

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::scope::Variable;
use crate::syntax::tree::Name;

/// How many bits of the hash each level goes by.
const BITS: u32 = 3;
const WIDTH: usize = 1 << BITS;

#[derive(Clone, Default)]
pub struct Variables(Option<Rc<Node>>);

#[derive(Clone)]
enum Node {
    Leaf(Vec<Rc<Entry>>),
    Branch([Variables; WIDTH]),
}

struct Entry {
    hash: u64,
    name: Name,
    variable: Variable,
}

fn slot(hash: u64, depth: u32) -> usize {
    (hash >> (depth * BITS)) as usize % WIDTH
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        let (mut node, mut depth, hash) = (self.0.as_deref()?, 0, FxBuildHasher.hash_one(name));
        loop {
            node = match node {
                Node::Branch(parts) => parts[slot(hash, depth)].0.as_deref()?,
                Node::Leaf(entries) => {
                    return entries.iter().find(|own| own.hash == hash && *own.name == *name).map(|own| &own.variable);
                }
            };
            depth += 1;
        }
    }

    /// The entries among which this hash belongs, made this copy's own.
    fn leaf(&mut self, hash: u64, depth: u32) -> &mut Vec<Rc<Entry>> {
        let node = Rc::make_mut(self.0.get_or_insert_with(|| Rc::new(Node::Leaf(Vec::new()))));
        if let Node::Leaf(entries) = node
            && entries.len() > WIDTH
            && (depth + 1) * BITS <= u64::BITS
        {
            let mut parts: [Variables; WIDTH] = Default::default();
            for entry in entries.drain(..) {
                parts[slot(entry.hash, depth)].leaf(entry.hash, depth + 1).push(entry);
            }
            *node = Node::Branch(parts);
        }
        match node {
            Node::Leaf(entries) => entries,
            Node::Branch(parts) => parts[slot(hash, depth)].leaf(hash, depth + 1),
        }
    }

    pub fn insert(&mut self, name: Name, variable: Variable) {
        let hash = FxBuildHasher.hash_one(&*name);
        let entries = self.leaf(hash, 0);
        match entries.iter_mut().find(|own| own.hash == hash && own.name == name) {
            Some(old) => *old = Rc::new(Entry { hash, name: old.name.clone(), variable }),
            None => entries.push(Rc::new(Entry { hash, name, variable })),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Variable> {
        let variable = self.get(name)?.clone();
        self.leaf(FxBuildHasher.hash_one(name), 0).retain(|own| *own.name != *name);
        Some(variable)
    }

    /// In no order that means anything.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Variable)> {
        self.apart_from(&Variables(None)).into_iter()
    }

    /// Those that may differ from `other`'s. Each of the rest is the very same in both.
    pub fn apart_from<'v>(&'v self, other: &Variables) -> Vec<(&'v Name, &'v Variable)> {
        let mut found = Vec::new();
        self.add_unshared(other, &mut found);
        found
    }

    fn add_unshared<'v>(&'v self, other: &Variables, found: &mut Vec<(&'v Name, &'v Variable)>) {
        match (self.0.as_deref(), other.0.as_deref()) {
            _ if self.identity() == other.identity() => {}
            (None, _) => {}
            (Some(Node::Branch(parts)), Some(Node::Branch(others))) => {
                parts.iter().zip(others).for_each(|(part, other)| part.add_unshared(other, found));
            }
            (Some(Node::Branch(parts)), _) => parts.iter().for_each(|part| part.add_unshared(other, found)),
            (Some(Node::Leaf(entries)), others) => {
                let others = if let Some(Node::Leaf(others)) = others { &others[..] } else { &[] };
                let unshared = entries.iter().filter(|entry| !others.iter().any(|other| Rc::ptr_eq(entry, other)));
                found.extend(unshared.map(|entry| (&entry.name, &entry.variable)));
            }
        }
    }

    /// Copies have the same one until either changes.
    pub fn identity(&self) -> Option<*const ()> {
        self.0.as_ref().map(|node| Rc::as_ptr(node).cast())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::scope::{Held, Role};

    #[test]
    fn a_copy_keeps_what_it_had_and_differs_only_where_it_was_changed() {
        let variable =
            |version| Variable { held: Held::Failed, role: Role::Plain, version, first: 0, span: Default::default() };
        let mut old = Variables::default();
        (0..1000).for_each(|number| old.insert(format!("x{number}").into(), variable(number)));
        let mut new = old.clone();
        new.insert("x5".into(), variable(2000));
        new.insert("y".into(), variable(2001));
        assert_eq!(new.remove("x7").map(|removed| removed.version), Some(7));
        let versions = |name| [&old, &new].map(|side| side.get(name).map(|own| own.version));
        assert_eq!(
            ["x5", "y", "x7", "x999"].map(versions),
            [[Some(5), Some(2000)], [None, Some(2001)], [Some(7), None], [Some(999); 2]]
        );
        let mut changed: Vec<&str> = new.apart_from(&old).into_iter().map(|(name, _)| &**name).collect();
        changed.sort_unstable();
        assert_eq!((changed, new.iter().count()), (vec!["x5", "y"], 1000));
    }
}
