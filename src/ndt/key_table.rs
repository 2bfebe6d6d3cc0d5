//! A growing hash table from cell keys to values, which it keeps side by side in order of arrival.

use super::cell::{Key, hash, slot_of};

#[derive(Clone, Copy, Default)]
struct Slot {
    key: Key,
    /// The value's index plus one; zero marks a free slot.
    entry: u32,
}

#[derive(Clone)]
pub(crate) struct KeyTable<T> {
    slots: Vec<Slot>,
    /// Slots for each value: collisions cost more than the memory does.
    sparsity: usize,
    pub values: Vec<T>,
}

impl<T> Default for KeyTable<T> {
    fn default() -> Self {
        Self::with_capacity(16)
    }
}

impl<T> KeyTable<T> {
    pub(crate) fn with_capacity(values: usize) -> Self {
        Self::with_sparsity(values, 3)
    }

    pub(crate) fn with_sparsity(values: usize, sparsity: usize) -> Self {
        Self {
            slots: vec![Slot::default(); sparsity * values + 1],
            sparsity,
            values: Vec::with_capacity(values),
        }
    }

    pub(crate) fn clear(&mut self) {
        if !self.values.is_empty() {
            self.slots.fill(Slot::default());
            self.values.clear();
        }
    }

    /// The slot that holds `key`, or the free one where it belongs. There is always a free one.
    #[inline(always)]
    fn probe(&self, key: Key) -> usize {
        let mut at = slot_of(hash(key), self.slots.len());
        loop {
            let slot = &self.slots[at];
            let differs = (slot.key[0] ^ key[0]) | (slot.key[1] ^ key[1]) | (slot.key[2] ^ key[2]);
            if differs == 0 || slot.entry == 0 {
                return at;
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.values.get((self.slots[self.probe(key)].entry as usize).wrapping_sub(1))
    }

    /// The index in `values` of `key`'s value, which `make` supplies if it is new.
    #[inline(always)]
    pub(crate) fn index(&mut self, key: Key, make: impl FnOnce() -> T) -> usize {
        let at = self.probe(key);
        match self.slots[at].entry {
            0 => self.insert(at, key, make()),
            entry => entry as usize - 1,
        }
    }

    #[inline(always)]
    pub(crate) fn entry(&mut self, key: Key, make: impl FnOnce() -> T) -> &mut T {
        let index = self.index(key, make);
        &mut self.values[index]
    }

    #[inline]
    fn insert(&mut self, at: usize, key: Key, value: T) -> usize {
        self.values.push(value);
        self.slots[at] = Slot { key, entry: self.values.len() as u32 };
        if self.sparsity * self.values.len() > self.slots.len() {
            self.grow();
        }
        self.values.len() - 1
    }

    #[cold]
    fn grow(&mut self) {
        let doubled = vec![Slot::default(); 2 * self.slots.len() + self.sparsity];
        for slot in std::mem::replace(&mut self.slots, doubled) {
            if slot.entry != 0 {
                let at = self.probe(slot.key);
                self.slots[at] = slot;
            }
        }
    }
}
