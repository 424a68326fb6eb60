//! Ranked search: BM25 over passages, with a bonus for words that stand together as in the query.
//!
//! A [`Query`] names the words and the [`PassageSize`]. [`best`] takes the leading passages from the index, reads them
//! again to score them exactly, and gives each as a [`Ranked`] with the excerpt to show.

mod excerpt;
mod index;
mod passages;
mod terms;

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use index::Index;
use indexmap::IndexMap;
pub use passages::{PassageSize, PassageSizeError};
use serde_json::Value;
use terms::{Term, Tokenizer};

use super::Analyses;
use crate::text::Text;

/// BM25's k1 and b.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
const PROXIMITY_WEIGHT: f32 = 0.3;
/// Neighbours in the query stand together in a passage if they are at most this many terms apart.
const PROXIMITY_TERMS: usize = 2;
/// At least so many of the leading passages are read again.
const REREAD: usize = 50;

pub struct Query<'a> {
    pub words: &'a str,
    pub passage_size: PassageSize,
    pub max_results: usize,
}

pub struct Ranked {
    /// The passage's number in the text.
    pub index: usize,
    pub passage: Range<usize>,
    /// The part of it that matches best.
    pub excerpt: Range<usize>,
    pub score: f32,
}

/// A term of the query, in a passage.
struct Occurrence {
    /// Its place among the query's distinct terms.
    term: usize,
    /// Its place among the passage's terms.
    position: usize,
    byte: usize,
}

/// The query's distinct terms, in order.
struct Scorer<'a> {
    index: &'a Index,
    /// How often the query has each.
    repeats: IndexMap<Term, f32>,
    /// The inverse document frequency of each.
    weights: Vec<f32>,
}

/// The best passages that have a word of the query. `None` if it is told to stop.
pub fn best(
    analyses: &Analyses,
    text: &Arc<Text>,
    query: &Query<'_>,
    should_stop: &dyn Fn() -> bool,
) -> Option<Vec<Ranked>> {
    let mut tokenizer = Tokenizer::new();
    let mut repeats = IndexMap::new();
    for term in tokenizer.read_query(query.words) {
        *repeats.entry(term).or_default() += 1.0;
    }
    if repeats.is_empty() || query.max_results == 0 {
        return Some(Vec::new());
    }
    let index = analyses.run(&query.passage_size, text, should_stop)?;
    let mut scorer = Scorer { index: &index, repeats, weights: Vec::new() };
    let scores = scorer.score_all(should_stop)?;

    let leaders = leaders(&scores, query.max_results.saturating_mul(2).max(REREAD));
    let mut ranked: Vec<Ranked> =
        leaders.into_iter().filter_map(|passage| scorer.reread(text.as_str(), passage, &mut tokenizer)).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
    // Passages overlap, so two may have one excerpt.
    let mut shown = HashSet::new();
    ranked.retain(|each| shown.insert(each.excerpt.start));
    ranked.truncate(query.max_results);
    Some(ranked)
}

/// The `count` passages with the highest scores above 0, in no order.
fn leaders(scores: &[f32], count: usize) -> Vec<usize> {
    let mut leaders: Vec<usize> = (0..scores.len()).filter(|&passage| scores[passage] > 0.0).collect();
    if leaders.len() > count {
        leaders.select_nth_unstable_by(count, |&a, &b| scores[b].total_cmp(&scores[a]).then(a.cmp(&b)));
        leaders.truncate(count);
    }
    leaders
}

impl Scorer<'_> {
    /// Each passage's BM25 score by the index. It also works out the weights.
    fn score_all(&mut self, should_stop: &dyn Fn() -> bool) -> Option<Vec<f32>> {
        let mut scores = vec![0.0; self.index.passage_count];
        for (place, &term) in self.repeats.keys().enumerate() {
            let postings = self.index.postings(term);
            let holders = postings.passage_count() as f32;
            self.weights.push(((self.index.passage_count as f32 - holders + 0.5) / (holders + 0.5)).ln_1p());
            postings
                .for_each(|posting| scores[posting.passage] += self.bm25(place, posting.count, posting.passage_length));
            if should_stop() {
                return None;
            }
        }
        Some(scores)
    }

    fn bm25(&self, term: usize, count: usize, passage_length: usize) -> f32 {
        let count = count as f32;
        let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * passage_length as f32 / self.index.mean_length;
        self.repeats[term] * self.weights[term] * count * (SATURATION + 1.0) / (count + SATURATION * length)
    }

    /// `None` if the passage led only because two terms have one short form.
    fn reread(&self, content: &str, index: usize, tokenizer: &mut Tokenizer) -> Option<Ranked> {
        let passage = self.index.passage(index);
        let mut occurrences = Vec::new();
        let mut position = 0;
        tokenizer.read(&content[passage.bytes.clone()], |term, offset| {
            position += 1;
            if let Some(term) = self.repeats.get_index_of(&term) {
                occurrences.push(Occurrence { term, position, byte: passage.bytes.start + offset });
            }
        });
        let excerpt = excerpt::best(content, &passage.bytes, &occurrences, &self.weights)?;
        let count = |term: usize| occurrences.iter().filter(|each| each.term == term).count();
        let bm25: f32 = (0..self.weights.len()).map(|term| self.bm25(term, count(term), passage.length)).sum();
        let score = bm25 + PROXIMITY_WEIGHT * self.proximity(&occurrences);
        Some(Ranked { index, passage: passage.bytes, excerpt, score })
    }

    /// The weight of the query's pairs of neighbours that also stand together in the passage.
    fn proximity(&self, occurrences: &[Occurrence]) -> f32 {
        let stand_together = |[first, second]: &&[Occurrence; 2]| {
            second.term == first.term + 1 && second.position - first.position <= PROXIMITY_TERMS
        };
        let firsts: BTreeSet<usize> =
            occurrences.array_windows().filter(stand_together).map(|[first, _]| first.term).collect();
        firsts.into_iter().map(|first| self.weights[first].min(self.weights[first + 1])).sum()
    }
}

impl Ranked {
    pub fn to_json(&self, text: &Text, base: usize) -> Value {
        let line = text.line_at(self.excerpt.start);
        let place = text.place(line);
        let file_start = text.char_at(text.line_start(line - place.line));
        let mut result = place.to_json(base);
        result["score"] = ((f64::from(self.score) * 1000.0).round() / 1000.0).into();
        result["preview"] = text.as_str()[self.excerpt.clone()].into();
        result["index"] = self.index.into();
        result["start_char"] = (text.char_at(self.passage.start) - file_start).into();
        result["end_char"] = (text.char_at(self.passage.end) - file_start).into();
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::terms::ShortTerm;
    use super::*;

    fn two_words_with_one_short_term() -> (String, String) {
        let mut tokenizer = Tokenizer::new();
        let mut seen = HashMap::new();
        let collision = (0..).map(|number| format!("id{number}")).find_map(|word| {
            let earlier = seen.insert(tokenizer.read_query(&word)[0] as ShortTerm, word.clone())?;
            Some((earlier, word))
        });
        collision.unwrap()
    }

    #[test]
    fn an_absent_word_neither_hits_nor_scores() {
        let (present, absent) = two_words_with_one_short_term();
        let text = Arc::new(Text::new(format!("order {present} shipped")));
        let rank = |words: &str| {
            let query = Query { words, passage_size: PassageSize::new(100, 0).unwrap(), max_results: 5 };
            best(&Analyses::default(), &text, &query, &|| false).unwrap()
        };

        assert_eq!(rank(&present).len(), 1);
        assert!(rank(&absent).is_empty());
        assert_eq!(rank(&format!("{absent} order"))[0].score, rank("order")[0].score);
    }
}
