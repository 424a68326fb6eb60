//! Telling from a token count that a server silently dropped most of a prompt, as Ollama does.

/// A prompt this short fits any context window.
const SHORT_BYTES: usize = 8_000;
/// With no more bytes to a token than this, a count needs no closer look.
const PLAUSIBLE_BYTES_PER_TOKEN: usize = 5;

/// Whether `counted` tokens cannot stand for half of `message`.
pub fn dropped_most(message: &str, counted: usize) -> bool {
    message.len() > SHORT_BYTES
        && counted < message.len() / PLAUSIBLE_BYTES_PER_TOKEN
        && counted < fewest_tokens(message) / 2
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
            assert!(dropped_most(&text, 2048), "{unit}");
            assert!(!dropped_most(&text, text.len() / 5), "{unit}");
        }
        for filler in [" ", "="] {
            assert!(!dropped_most(&filler.repeat(100_000), 1600));
        }
    }
}
