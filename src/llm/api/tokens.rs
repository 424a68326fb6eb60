//! Telling from a token count that a server silently dropped most of a prompt, as Ollama does.

use crate::wording::grouped;

/// The error to give, if `counted` tokens cannot stand for half of `message`.
pub fn dropped_most(message: &str, counted: usize) -> Option<String> {
    // A prompt this short fits any context window.
    const SHORT: usize = 8_000;
    let is_cut = message.len() > SHORT && counted < message.len() / 5 && counted < fewest_tokens(message) / 2;
    is_cut.then(|| {
        format!(
            "The prompt was cut: the provider counted {} tokens for {} characters, so it dropped most of them. \
             Send smaller slices, or raise the model's context length (for Ollama, OLLAMA_CONTEXT_LENGTH).",
            grouped(counted),
            grouped(message.chars().count()),
        )
    })
}

/// Few tokenizers do better than this, since they first split text into runs of one kind.
fn fewest_tokens(text: &str) -> usize {
    let bytes_per_token = |byte: &u8| match byte {
        b'0'..=b'9' => Some(3),
        b'a'..=b'z' | b'A'..=b'Z' | 0x80.. => Some(12),
        _ if byte.is_ascii_whitespace() => None,
        _ => Some(64),
    };
    let runs = text.as_bytes().chunk_by(|a, b| bytes_per_token(a) == bytes_per_token(b));
    runs.filter_map(|run| Some(run.len().div_ceil(bytes_per_token(&run[0])?))).sum()
}

#[cfg(test)]
mod tests {
    use super::dropped_most;

    #[test]
    fn a_cut_prompt_is_told_from_one_that_packs_well() {
        for unit in ["x", "some ordinary words ", "12:01:33 INFO id=77\n", "中文"] {
            let text = unit.repeat(100_000 / unit.len());
            assert!(dropped_most(&text, 2048).is_some(), "{unit}");
            assert!(dropped_most(&text, text.len() / 5).is_none(), "{unit}");
        }
        for filler in [" ", "="] {
            assert!(dropped_most(&filler.repeat(100_000), 1600).is_none());
        }
    }
}
