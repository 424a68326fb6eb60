//! Just enough of Python's lexical rules to tell names from strings and comments, and to find statements.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A name, a keyword or a number. The prefix of a string is one too.
    Word(&'a str),
    /// What is between the quotes.
    String(&'a str),
    Open(char),
    Close,
    /// `=`, or an operator such as `+=`.
    Assign,
    /// `:=`.
    Walrus,
    Other(char),
    EndOfStatement,
}

/// `None` if a string or a bracket is not closed.
pub fn tokens(code: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut depth = 0usize;
    let mut rest = code;
    while let Some(first) = rest.chars().next() {
        let (token, length) = next_token(rest, first)?;
        rest = &rest[length..];
        match token {
            Some(Token::Open(_)) => depth += 1,
            Some(Token::Close) => depth = depth.checked_sub(1)?,
            Some(Token::EndOfStatement) if depth > 0 => continue,
            _ => {}
        }
        tokens.extend(token);
    }
    (depth == 0).then_some(tokens)
}

pub fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The token at the start of `rest`, if it is not white space or a comment, and the bytes to skip.
fn next_token(rest: &str, first: char) -> Option<(Option<Token<'_>>, usize)> {
    let starts_with_any = |starts: &[&str]| starts.iter().find(|start| rest.starts_with(**start)).map(|it| it.len());
    let (token, length) = match first {
        '\'' | '"' => string(rest)?,
        '#' => return Some((None, rest.find(['\n', '\r']).unwrap_or(rest.len()))),
        '\\' => return Some((None, starts_with_any(&["\\\r\n", "\\\n"]).unwrap_or(1))),
        '\n' | '\r' | ';' => (Token::EndOfStatement, 1),
        '(' | '[' | '{' => (Token::Open(first), 1),
        ')' | ']' | '}' => (Token::Close, 1),
        _ if first.is_whitespace() => return Some((None, first.len_utf8())),
        _ if is_in_word(first) => {
            let length = rest.find(|next| !is_in_word(next)).unwrap_or(rest.len());
            (Token::Word(&rest[..length]), length)
        }
        _ if let Some(length) = starts_with_any(&["<<=", ">>="]) => (Token::Assign, length),
        _ if let Some(length) = starts_with_any(&["==", "!=", "<=", ">="]) => (Token::Other(first), length),
        _ if let Some(length) = starts_with_any(&[":="]) => (Token::Walrus, length),
        '=' => (Token::Assign, 1),
        _ => (Token::Other(first), first.len_utf8()),
    };
    Some((Some(token), length))
}

fn string(rest: &str) -> Option<(Token<'_>, usize)> {
    let quotes = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quotes| rest.starts_with(quotes))?;
    let mut at = quotes.len();
    loop {
        let remaining = rest.as_bytes().get(at..)?;
        if remaining.starts_with(quotes.as_bytes()) {
            return Some((Token::String(&rest[quotes.len()..at]), at + quotes.len()));
        }
        at += if *remaining.first()? == b'\\' { 2 } else { 1 };
    }
}
