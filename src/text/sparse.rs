//! Finding matches for a caller that could run `re` itself, and so wants them only where that is slower.

use super::Text;
use super::pattern::Pattern;
use super::scan::{self, RegexFallback, Span, Want};

/// With matches closer than this, `re` is quicker at groups and `Match` objects.
pub const GAP_FOR_OBJECTS: usize = 300;
/// The same for whole matches as strings.
pub const GAP_FOR_STRINGS: usize = 50;
/// A line that the referee judges costs about what `re` spends on this much text.
const BYTES_PER_VERDICT: usize = 1000;
const ALLOWANCE: usize = 64 << 10;

/// Gives up once the referee has been asked too much for the text that has passed.
struct Sparing<'a, R> {
    fallback: &'a mut R,
    credit: usize,
}

impl<R: RegexFallback> RegexFallback for Sparing<'_, R> {
    /// `None` is giving up.
    type Error = Option<R::Error>;

    fn may_continue(&mut self) -> Result<(), Self::Error> {
        self.credit += super::PIECE_BYTES;
        self.fallback.may_continue().map_err(Some)
    }

    fn find(&mut self, line: &str, groups: Option<&[usize]>) -> Result<Vec<Span>, Self::Error> {
        self.credit = self.credit.checked_sub(BYTES_PER_VERDICT + 2 * line.len()).ok_or(None)?;
        self.fallback.find(line, groups).map_err(Some)
    }
}

/// The spans of the first `limit` matches in the text as one string, unless they average under `gap` bytes apart.
pub fn spans<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    want: Want<'_>,
    (limit, gap): (Option<usize>, usize),
    fallback: &mut R,
) -> Result<Option<Vec<Span>>, R::Error> {
    // A piece is searched to its end before anything is counted, and a huge line is one piece.
    if limit != Some(1) && text.len() / text.line_count().max(1) > 16 * super::PIECE_BYTES {
        let sample = Text::new(text.as_str()[..text.as_str().floor_char_boundary(2 * super::PIECE_BYTES)].to_owned());
        if self::spans(&sample, pattern, want, (limit, gap), fallback)?.is_none() {
            return Ok(None);
        }
    }
    let (limit, mut spans) = (limit.unwrap_or(usize::MAX), Vec::new());
    let found = scan::whole(text, pattern, want, &mut Sparing { fallback, credit: ALLOWANCE }, |batches| {
        let mut passed = 0;
        for batch in batches {
            let batch = batch?;
            passed = batch.spans.iter().map(|span| span.end).fold(passed, usize::max);
            spans.extend(batch.spans);
            if spans.len() >= limit {
                break;
            }
            if spans.len() * gap > passed + text.len() / 50 + ALLOWANCE {
                return Err(None);
            }
        }
        Ok(())
    });
    spans.truncate(limit);
    match found {
        Some(Ok(())) => Ok(Some(spans)),
        Some(Err(Some(error))) => Err(error),
        None | Some(Err(None)) => Ok(None),
    }
}

/// Every place where a match may start, for a pattern that `scan::whole` cannot run. `None` if they are too many.
pub fn possible_starts<R: RegexFallback>(
    text: &Text,
    pattern: &Pattern,
    fallback: &mut R,
) -> Result<Option<Vec<Span>>, R::Error> {
    let (Some(regex), content, lead) = (pattern.widened_across_lines(), text.as_str(), pattern.lead()) else {
        return Ok(None);
    };
    let (finder, mut spans, mut at, mut cost) = (memchr::memmem::Finder::new(lead), Vec::new(), 0, 0);
    while let Some(found) =
        finder.find(&content.as_bytes()[at..]).and_then(|skipped| regex.find_at(content, at + skipped))
    {
        cost += GAP_FOR_OBJECTS + 4 * found.len();
        if cost > found.start() + content.len() / 50 + ALLOWANCE {
            return Ok(None);
        }
        if spans.len() % 1024 == 0 {
            fallback.may_continue()?;
        }
        spans.push(found.range());
        at = content.ceil_char_boundary(found.start() + 1);
    }
    Ok(Some(spans))
}

/// For spans in order.
pub fn char_starts(text: &Text, spans: &[Span]) -> Vec<usize> {
    let (mut byte, mut char) = (0, 0);
    let start = |span: &Span| {
        let skipped = &text.as_str().as_bytes()[byte..span.start];
        char = if skipped.len() < 32 << 10 { char + bytecount::num_chars(skipped) } else { text.char_at(span.start) };
        byte = span.start;
        char
    };
    spans.iter().map(start).collect()
}
