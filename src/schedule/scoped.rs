//! A map that forgets what an inner block added.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Scoped<K, V> {
    entries: FxHashMap<K, V>,
    /// Each insertion, with what it replaced.
    log: Vec<(K, Option<V>)>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Scoped { entries: FxHashMap::default(), log: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> Scoped<K, V> {
    pub fn get(&self, key: K) -> Option<V> {
        self.entries.get(&key).copied()
    }

    pub fn contains(&self, key: K) -> bool {
        self.entries.contains_key(&key)
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.log.push((key, self.entries.insert(key, value)));
    }

    pub fn mark(&self) -> usize {
        self.log.len()
    }

    pub fn since(&self, mark: usize) -> impl Iterator<Item = (K, V)> {
        self.log[mark..].iter().map(|&(key, _)| (key, self.entries[&key]))
    }

    pub fn forget_since(&mut self, mark: usize) {
        for (key, replaced) in self.log.drain(mark..).rev() {
            match replaced {
                Some(value) => self.entries.insert(key, value),
                None => self.entries.remove(&key),
            };
        }
    }
}
