//! Telling a model's reasoning from its answer, where both come as one text.

use super::backend::Prompt;

const TAGS: [&str; 3] = ["think", "thinking", "thought"];
/// Each try at a closing tag reads the whole reply.
const MOST_TRIES: usize = 20;
const ENCLOSING_MARKS: [(char, char); 5] = [('\'', '\''), ('‘', '’'), ('“', '”'), ('(', ')'), ('*', '*')];

/// What follows the reasoning in a reply to `prompt`.
pub fn without_reasoning<'a>(reply: &'a str, prompt: &Prompt<'_>) -> &'a str {
    let reply = reply.trim();
    if let Some(tag) = TAGS.iter().find(|tag| reply.starts_with(&format!("<{tag}>"))) {
        return reply.split_once(&format!("</{tag}>")).map_or("", |(_, answer)| answer.trim_start());
    }
    // Some chat templates put the opening tag in the prompt.
    let answers = TAGS.iter().filter_map(|tag| after_lone_closing_tag(reply, tag, prompt));
    answers.max_by_key(|answer| answer.len()).map_or(reply, str::trim_start)
}

fn after_lone_closing_tag<'a>(reply: &'a str, tag: &str, prompt: &Prompt<'_>) -> Option<&'a str> {
    let closing = format!("</{tag}>");
    let places = reply.match_indices(&closing).take(MOST_TRIES);
    let mut sides = places.map(|(at, _)| (&reply[..at], &reply[at + closing.len()..]));
    let (before, after) = sides.find(|(before, after)| !is_quoted(before, after))?;
    if reply == closing || before.contains(&format!("<{tag}>")) || is_json(reply) {
        return None;
    }
    let ends_reasoning = if prompt.contains(&closing) {
        // The model has a reason to repeat the tag, so only a template's usual layout counts.
        !before.ends_with(' ') && after.starts_with('\n')
    } else {
        !is_word_of_a_sentence(before, after)
    };
    ends_reasoning.then_some(after)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether the tag between these two texts is in a code block, a code span or quotation marks.
fn is_quoted(before: &str, after: &str) -> bool {
    let is_inside =
        |mark: &str, before: &str, after: &str| before.matches(mark).count() % 2 == 1 && after.contains(mark);
    let line_before = before.rsplit('\n').next().unwrap_or_default();
    let line_after = after.split('\n').next().unwrap_or_default();
    let is_between = |&(left, right): &(char, char)| before.ends_with(left) && after.starts_with(right);
    is_inside("```", before, after)
        || is_inside("`", &line_before.replace("```", ""), line_after)
        || is_inside("\"", line_before, line_after)
        || ENCLOSING_MARKS.iter().any(is_between)
}

/// As in "It ends with </think>, and then answers".
fn is_word_of_a_sentence(before: &str, after: &str) -> bool {
    let follows_a_word = before.ends_with(' ') && !before.trim_end().ends_with(['.', '!', '?']);
    let is_set_off = after.is_empty() || after.starts_with([' ', '\n', '.', ',', ';', ':', '!', '?', ')']);
    let opens_the_sentence = before.is_empty() && after.starts_with(' ');
    opens_the_sentence || (follows_a_word && is_set_off && !after.starts_with("\n\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_dropped_whatever_its_tag_and_layout() {
        let replies = [
            "hmm</think>7",
            "hmm</think> 7",
            "hmm </think>7",
            "hmm </think>\n\n7",
            "It is 7. </think> 7",
            "hmm\n</think>\n\n7",
            "</think>7",
            "a 5\" disk, so `7`</think>7",
            "I end with `</think>`.</think>7",
            "<think>hmm</think>7",
        ];
        for tag in TAGS {
            for reply in replies.map(|reply| reply.replace("think", tag)) {
                assert_eq!(without_reasoning(&reply, &Prompt::default()), "7", "{reply}");
            }
        }
    }

    #[test]
    fn an_answer_that_quotes_a_tag_is_whole() {
        let answers = [
            "</think>",
            "</think> ends it.",
            "It ends with </think>.",
            "The tag </think> ends it",
            "Use `</think>` or '</think>'.",
            "It sent \"hmm</think>7\" twice.",
            "```\nhmm\n</think>\n7\n```",
            r#"{"size": "5\"", "reply": "hmm</think>7"}"#,
            "Write <think>hmm</think>7.",
        ];
        for answer in answers {
            assert_eq!(without_reasoning(answer, &Prompt::default()), answer);
        }
        let prompt = Prompt { slice: Some("line 3: a</think>b"), ..Prompt::default() };
        assert_eq!(without_reasoning("a</think>b", &prompt), "a</think>b");
        assert_eq!(without_reasoning("hmm\n</think>\n\na</think>b", &prompt), "a</think>b");
    }
}
