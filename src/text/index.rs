//! Running totals at the edge of every block, so that any place is a binary search and a short scan.
//!
//! An [`Index`] is a list of [`Mark`]s, and a [`Block`] is the text between two that are neighbours.

pub const BLOCK_BYTES: usize = if cfg!(test) { 8 } else { 64 << 10 };

/// How much text lies before a point.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub bytes: usize,
    pub chars: usize,
    pub newlines: usize,
}

pub struct Block {
    pub start: Mark,
    pub end: Mark,
}

impl Block {
    pub fn is_ascii(&self) -> bool {
        self.end.bytes - self.start.bytes == self.end.chars - self.start.chars
    }
}

/// The start of each block, then the end of the text. Blocks end between chars, not between lines.
pub struct Index(Vec<Mark>);

impl Default for Index {
    fn default() -> Self {
        Self(vec![Mark::default(); 2])
    }
}

impl Index {
    pub fn extend(&mut self, mut text: &str) {
        while !text.is_empty() {
            let last = self.0.len() - 1;
            let room = BLOCK_BYTES - (self.0[last].bytes - self.0[last - 1].bytes);
            let (part, rest) = text.split_at(text.floor_char_boundary(room));
            let end = &mut self.0[last];
            end.bytes += part.len();
            end.chars += bytecount::num_chars(part.as_bytes());
            end.newlines += bytecount::count(part.as_bytes(), b'\n');
            if !rest.is_empty() {
                self.0.push(self.end());
            }
            text = rest;
        }
    }

    pub fn end(&self) -> Mark {
        self.0[self.0.len() - 1]
    }

    /// The last block whose start passes `is_before`, which the first block's must.
    pub fn block_where(&self, is_before: impl Fn(&Mark) -> bool) -> Block {
        let next = self.0[..self.0.len() - 1].partition_point(is_before);
        Block { start: self.0[next - 1], end: self.0[next] }
    }

    /// The first LF at or after `from`, without reading the blocks that have none.
    pub fn next_newline(&self, text: &[u8], from: usize) -> Option<usize> {
        let find = |start: usize, end: usize| memchr::memchr(b'\n', &text[start..end]).map(|at| start + at);
        let here = self.block_where(|mark| mark.bytes <= from);
        find(from, here.end.bytes).or_else(|| {
            let later = self.block_where(|mark| mark.newlines <= here.end.newlines);
            find(later.start.bytes.max(from), later.end.bytes)
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let numbers = self.0.iter().flat_map(|mark| [mark.bytes, mark.chars, mark.newlines]);
        numbers.flat_map(usize::to_ne_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (numbers, _) = bytes.as_chunks();
        let (triples, _) = numbers.as_chunks::<3>();
        let marks = triples.iter().map(|triple| {
            let [bytes, chars, newlines] = triple.map(usize::from_ne_bytes);
            Mark { bytes, chars, newlines }
        });
        Self(marks.collect())
    }
}
