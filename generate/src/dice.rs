//! Choices drawn from fuzzer bytes.

use arbitrary::Unstructured;

/// Once the bytes run out, nothing optional happens and each choice takes its first alternative.
pub(crate) struct Dice<'a, 'data> {
    bytes: &'a mut Unstructured<'data>,
    /// Stands in for missing bytes, so that a second attempt at something differs from the first.
    setbacks: usize,
}

impl<'a, 'data> Dice<'a, 'data> {
    pub fn new(bytes: &'a mut Unstructured<'data>) -> Self {
        Dice { bytes, setbacks: 0 }
    }

    pub fn note_setback(&mut self) {
        self.setbacks += 1;
    }

    /// A number in `0..bound`, which must not be empty.
    pub fn below(&mut self, bound: usize) -> usize {
        if bound <= 1 {
            0
        } else if self.bytes.is_empty() {
            self.setbacks % bound
        } else if bound <= 32 {
            usize::from(self.byte()) % bound
        } else {
            usize::from(u16::from_le_bytes([self.byte(), self.byte()])) % bound
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        u32::from(self.byte()) * 100 >= (100 - percent) * 256
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn choose<T>(&mut self, mut items: impl Iterator<Item = T> + Clone) -> Option<T> {
        let index = self.below(items.clone().count());
        items.nth(index)
    }

    /// The index of a weight; `None` if they are all zero.
    pub fn weighted(&mut self, mut weights: impl Iterator<Item = u32> + Clone) -> Option<usize> {
        let mut left = self.below(weights.clone().sum::<u32>() as usize) as u32;
        weights.position(|weight| left.checked_sub(weight).map(|rest| left = rest).is_none())
    }

    pub fn word(&mut self) -> u32 {
        self.bytes.arbitrary().unwrap_or(0)
    }

    fn byte(&mut self) -> u8 {
        self.bytes.arbitrary().unwrap_or(0)
    }
}
