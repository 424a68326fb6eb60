//! Whether Python code may give a name a new value. In doubt, it may.

use super::python_tokens::Token;

/// These can bind any name in their statement.
const BINDING_STATEMENTS: &[&str] = &["del", "import", "global", "case"];
/// These bind the name that follows them.
const BINDING_KEYWORDS: &[&str] = &["as", "def", "class", "type"];

pub fn binds(tokens: &[Token<'_>], name: &str) -> bool {
    tokens.split(|token| *token == Token::EndOfStatement).any(|statement| binds_in_statement(statement, name))
}

fn binds_in_statement(statement: &[Token<'_>], name: &str) -> bool {
    let mut places = (0..statement.len()).filter(|&at| statement[at] == Token::Word(name));
    places.any(|at| is_bound(&statement[..at], &statement[at + 1..]))
}

/// Whether the name between these tokens of one statement is given a value.
fn is_bound(before: &[Token<'_>], after: &[Token<'_>]) -> bool {
    let is_one_of = |token: &Token<'_>, keywords: &[&str]| matches!(token, Token::Word(it) if keywords.contains(it));
    match (before.last(), after.first()) {
        (Some(Token::Other('.')), _) | (_, Some(Token::Other('.') | Token::Open('['))) => return false,
        (_, Some(Token::Walrus)) => return true,
        (Some(previous), _) if is_one_of(previous, BINDING_KEYWORDS) => return true,
        _ => {}
    }
    let last_loop_keyword = before.iter().rfind(|token| is_one_of(token, &["for", "in"]));
    before.iter().any(|token| is_one_of(token, BINDING_STATEMENTS))
        || last_loop_keyword == Some(&Token::Word("for"))
        || is_assigned_later(before, after)
}

/// Whether an assignment outside all brackets follows.
fn is_assigned_later(before: &[Token<'_>], after: &[Token<'_>]) -> bool {
    let depth_change = |token: &Token<'_>| match token {
        Token::Open(_) => 1,
        Token::Close => -1,
        _ => 0,
    };
    let mut depth: isize = before.iter().map(depth_change).sum();
    after.iter().any(|token| {
        depth += depth_change(token);
        depth == 0 && *token == Token::Assign
    })
}
