//! Cutting a text into the parts that an analysis derives from.
//!
//! A part keeps its bytes when the text changes elsewhere: a large file is cut at places that are counted from its own
//! start, and small files are grouped by their paths and not by their place in the folder.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::store::ContentHash;
use crate::text::Text;

/// Small enough that a log's last part is derived again in a few milliseconds.
const USUAL_BYTES: usize = if cfg!(test) { 64 } else { 1 << 20 };
/// How far past the usual size a cut looks for the end of a line.
const SLACK_BYTES: usize = USUAL_BYTES / 4;
const MAX_GROUP_BYTES: usize = 4 * USUAL_BYTES;

/// Some whole small files, or a run of lines of a large one.
pub struct Part<'a> {
    pub content: &'a str,
    /// Where in `content` a further file or page starts, in order.
    pub breaks: Vec<usize>,
    start: usize,
}

impl Part<'_> {
    /// Where it lies in the text.
    pub fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.content.len()
    }

    pub fn content_hash(&self) -> ContentHash {
        ContentHash::of(self.content.as_bytes())
    }
}

/// Parts that cover the text, in order. None is empty.
pub fn of(text: &Text) -> Vec<Part<'_>> {
    let file_starts = text.sections().iter().map(|file| file.bytes.start);
    let page_starts = text.pages().iter().map(|page| text.line_start(page.lines.start));
    let mut breaks: Vec<usize> = file_starts.chain(page_starts).collect();
    breaks.sort_unstable();
    breaks.dedup();

    let part = |bytes: Range<usize>| {
        let later = &breaks[breaks.partition_point(|&at| at <= bytes.start)..];
        let inside = later.iter().take_while(|&&at| at < bytes.end);
        Part { breaks: inside.map(|at| at - bytes.start).collect(), start: bytes.start, content: &text.as_str()[bytes] }
    };
    let cuts = cuts(text);
    let between_cuts = cuts.windows(2).map(|pair| pair[0]..pair[1]);
    between_cuts.filter(|bytes| !bytes.is_empty()).map(part).collect()
}

/// From 0 to the text's length.
fn cuts(text: &Text) -> Vec<usize> {
    let mut cuts = vec![0];
    if text.sections().is_empty() {
        cut_file(text.as_str(), 0..text.len(), &mut cuts);
    }
    let starts = text.sections().iter().map(|file| file.bytes.start);
    let ends = starts.skip(1).chain([text.len()]);
    for (file, end) in text.sections().iter().zip(ends) {
        let length = end - file.bytes.start;
        let group_start = cuts[cuts.len() - 1];
        if length >= USUAL_BYTES {
            cuts.push(file.bytes.start);
            cut_file(text.as_str(), file.bytes.start..end, &mut cuts);
        } else if ends_a_group(&file.path, length) || end - group_start >= MAX_GROUP_BYTES {
            cuts.push(end);
        }
    }
    cuts.push(text.len());
    cuts
}

/// True for about one file in every `USUAL_BYTES` of them.
fn ends_a_group(path: &str, length: usize) -> bool {
    xxh3_64(path.as_bytes()) as usize % USUAL_BYTES < length
}

fn cut_file(content: &str, file: Range<usize>, cuts: &mut Vec<usize>) {
    let mut start = file.start;
    while file.end - start > USUAL_BYTES + SLACK_BYTES {
        let earliest = start + USUAL_BYTES;
        let slack = &content.as_bytes()[earliest..earliest + SLACK_BYTES];
        let gap = memchr::memchr(b'\n', slack).or_else(|| memchr::memchr2(b' ', b',', slack));
        start = gap.map_or_else(|| content.ceil_char_boundary(earliest), |at| earliest + at + 1);
        cuts.push(start);
    }
    cuts.push(file.end);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::values::Format;
    use crate::text::Spool;
    use crate::text::tests::any_text;

    fn folder(files: &[String]) -> Text {
        let scratch = tempfile::tempdir().unwrap();
        let mut builder = Spool([scratch.path().to_owned()].into()).builder();
        for (number, content) in files.iter().enumerate() {
            builder.push_file(&format!("{number}.txt"), &Text::new(content.clone()), Format::Text).unwrap();
        }
        builder.finish().unwrap()
    }

    fn contents(text: &Text) -> Vec<&str> {
        of(text).iter().map(|part| part.content).collect()
    }

    proptest! {
        #[test]
        fn parts_cover_the_text(files in prop::collection::vec(any_text(), 0..6)) {
            for text in [folder(&files), Text::new(files.concat())] {
                prop_assert_eq!(contents(&text).concat(), text.as_str());
            }
        }

        #[test]
        fn growth_changes_only_the_last_part(log in any_text(), added in any_text()) {
            let before = Text::new(log.clone());
            let after = Text::new(log + &added);
            let mut settled = contents(&before);
            settled.pop();
            prop_assert!(contents(&after).starts_with(&settled));
        }
    }

    #[test]
    fn a_changed_file_changes_few_parts() {
        let mut files: Vec<String> = (0..500).map(|number| format!("file {number}\n")).collect();
        let before = folder(&files);
        files[7] += "grew\n";
        let after = folder(&files);
        let known = contents(&before);
        assert!(known.len() > 40);
        assert!(contents(&after).iter().filter(|part| !known.contains(part)).count() <= 2);
    }
}
