//! Ranked search: BM25 over passages, with a bonus for words that stand together as in the query.

mod index;
mod terms;

use std::ops::Range;

pub use index::Cut;
use index::Index;
use indexmap::IndexMap;
use serde_json::{Value, json};
use terms::{Reader, Term};

use super::{Text, prefix};

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
const NEARNESS_WEIGHT: f32 = 0.3;
/// The best passages are read again, for nearness and for their best part.
const REREAD: usize = 50;
const PART_CHARS: usize = 700;

pub struct Ranked {
    pub index: usize,
    pub passage: Range<usize>,
    /// The part of it that matches best.
    pub best: Range<usize>,
    pub score: f32,
}

impl Cut {
    pub fn new(size: usize, overlap: usize) -> Result<Self, String> {
        match size {
            20..=1_000_000 if overlap < size => Ok(Self { size, overlap }),
            20..=1_000_000 => Err("overlap must be < chunk_size".into()),
            _ => Err("chunk_size must be > 0; it is from 20 to 1,000,000".into()),
        }
    }
}

impl Ranked {
    pub fn to_json(&self, text: &Text, base: usize) -> Value {
        let line = text.line_at(self.best.start);
        let place = text.place(line);
        let file_start = text.char_at(text.line_start(line - place.line));
        let mut found = place.path.map_or(json!({}), |path| json!({"path": path}));
        found["line"] = (place.line + base).into();
        place.page.into_iter().for_each(|page| found["page"] = page.key());
        found["score"] = ((f64::from(self.score) * 1000.0).round() / 1000.0).into();
        found["preview"] = text.as_str()[self.best.clone()].into();
        found["index"] = self.index.into();
        found["start_char"] = (text.char_at(self.passage.start) - file_start).into();
        found["end_char"] = (text.char_at(self.passage.end) - file_start).into();
        found
    }
}

/// The best passages that have a word of the query. The index is kept with the text. `None` if it is told to stop.
pub fn best(text: &Text, query: &str, cut: Cut, count: usize, should_stop: &dyn Fn() -> bool) -> Option<Vec<Ranked>> {
    let mut reader = Reader::new();
    let asked = reader.read_query(query);
    if asked.is_empty() || count == 0 {
        return Some(Vec::new());
    }
    text.forget_all_but(&cut);
    let index = text.remembered(cut, || Index::build(text, cut, should_stop).ok_or(())).ok()?;
    let (passages, mut weights) = (index.passages.len() as f32, IndexMap::<Term, f32>::new());
    let mean_length = index.lengths.iter().map(|&length| f64::from(length)).sum::<f64>() as f32 / passages;
    let bm25 = |weight: f32, count: f32, passage: usize| {
        let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * index.lengths[passage] as f32 / mean_length;
        weight * count * (SATURATION + 1.0) / (count + SATURATION * length)
    };
    let mut scores = vec![0.0; index.passages.len()];
    for &term in &asked {
        let holders = index.postings(term).count() as f32;
        let weight = *weights.entry(term).or_insert(((passages - holders + 0.5) / (holders + 0.5)).ln_1p());
        for (passage, count) in index.postings(term) {
            scores[passage] += bm25(weight, count, passage);
        }
        if should_stop() {
            return None;
        }
    }
    let mut leaders: Vec<usize> = (0..scores.len()).filter(|&passage| scores[passage] > 0.0).collect();
    let kept = count.saturating_mul(2).max(REREAD);
    if leaders.len() > kept {
        leaders.select_nth_unstable_by(kept, |&a, &b| scores[b].total_cmp(&scores[a]).then(a.cmp(&b)));
        leaders.truncate(kept);
    }
    let reread = |index_of_passage: usize| {
        let passage = index.passages[index_of_passage].clone();
        let (mut found, mut position) = (Vec::new(), 0usize);
        reader.read(&text.as_str()[passage.clone()], |term, offset| {
            position += 1;
            found.extend(weights.get_index_of(&term).map(|term| Found {
                term,
                position,
                byte: passage.start + offset,
            }));
        });
        // Without any, it was here only because two terms have one short form.
        let best = best_part(text.as_str(), &passage, &found, &weights)?;
        let score_of = |term: &Term| {
            let place = weights.get_index_of(term);
            let count = found.iter().filter(|found| Some(found.term) == place).count();
            bm25(weights[term], count as f32, index_of_passage)
        };
        let score = asked.iter().map(score_of).sum::<f32>() + NEARNESS_WEIGHT * nearness(&found, &weights);
        Some(Ranked { index: index_of_passage, passage, best, score })
    };
    let mut ranked: Vec<Ranked> = leaders.into_iter().filter_map(reread).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
    let mut shown = std::collections::HashSet::new();
    Some(ranked.into_iter().filter(|each| shown.insert(each.best.start)).take(count).collect())
}

struct Found {
    /// Its place in the query.
    term: usize,
    position: usize,
    byte: usize,
}

fn nearness(found: &[Found], weights: &IndexMap<Term, f32>) -> f32 {
    let together =
        found.windows(2).filter(|pair| pair[1].term == pair[0].term + 1 && pair[1].position - pair[0].position <= 2);
    let firsts: std::collections::BTreeSet<usize> = together.map(|pair| pair[0].term).collect();
    firsts.into_iter().map(|first| weights[first].min(weights[first + 1])).sum()
}

/// From the line where the most of the query gathers, since an answer tends to follow its question's words.
fn best_part(
    content: &str,
    passage: &Range<usize>,
    found: &[Found],
    weights: &IndexMap<Term, f32>,
) -> Option<Range<usize>> {
    let gathered = |first: usize| {
        let near = &found[first..];
        let near = &near[..near.partition_point(|later| later.byte < found[first].byte + PART_CHARS / 2)];
        let times = |term: usize| near.iter().filter(|later| later.term == term).count() as f32;
        let on_its_line = near.iter().filter(|later| !content[found[first].byte..later.byte].contains('\n')).count();
        let weigh = |(term, weight): (usize, &f32)| weight * times(term) / (times(term) + 0.3);
        weights.values().enumerate().map(weigh).sum::<f32>() + 0.001 * on_its_line as f32
    };
    let first =
        (0..found.len()).rev().map(|first| (gathered(first), found[first].byte)).max_by(|a, b| a.0.total_cmp(&b.0))?.1;
    let lead = &content[content.ceil_char_boundary(first.saturating_sub(PART_CHARS / 3)).max(passage.start)..first];
    let cut = lead.rfind('\n').or_else(|| lead.find(' ').filter(|_| first - lead.len() > passage.start));
    let start = first - lead.len() + cut.map_or(0, |at| at + 1);
    let part = prefix(&content[start..passage.end], PART_CHARS);
    let whole = part
        .rfind('\n')
        .filter(|&at| at > part.len() * 3 / 4)
        .or_else(|| part.rfind(' ').filter(|&at| start + at > first));
    Some(
        start
            ..start + part[..whole.filter(|_| start + part.len() < passage.end).unwrap_or(part.len())].trim_end().len(),
    )
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::terms::ShortTerm;
    use super::*;

    fn two_words_with_one_short_term() -> (String, String) {
        let mut reader = Reader::new();
        let mut seen = HashMap::new();
        let mut words = (0..).map(|number| format!("id{number}"));
        words
            .find_map(|word| Some((seen.insert(reader.read_query(&word)[0] as ShortTerm, word.clone())?, word)))
            .unwrap()
    }

    #[test]
    fn an_absent_word_neither_hits_nor_scores() {
        let (present, absent) = two_words_with_one_short_term();
        let text = Text::new(format!("order {present} shipped"));
        let rank = |query: &str| best(&text, query, Cut { size: 100, overlap: 0 }, 5, &|| false).unwrap();

        assert_eq!(rank(&present).len(), 1);
        assert!(rank(&absent).is_empty());
        assert_eq!(rank(&format!("{absent} order"))[0].score, rank("order")[0].score);
    }
}
