//! Judging from a cell's code what it can reach besides its own variables. In doubt, it can.
//!
//! A cell reaches the session only through helpers and by binding `ctx`. A new helper that calls the server needs a
//! line in [`Reach::add_helper`].

use std::collections::HashSet;

use unicode_normalization::is_nfkc;

use super::access::{Access, Part, Resource, Which};
use super::python_bindings::binds;
use super::python_tokens::{Token, is_in_word, tokens};

const CONTEXT_VARIABLE: &str = "ctx";
/// Through these, code can reach a helper or a variable without naming it.
const REFLECTIVE_NAMES: &[&str] = &[
    "eval",
    "exec",
    "globals",
    "locals",
    "vars",
    "builtins",
    "importlib",
    "inspect",
    "gc",
    "aleph",
    "_getframe",
    "__builtins__",
    "__import__",
    "__globals__",
    "__main__",
    "__self__",
];
/// Beyond so many, a list of ids costs more to compare than it saves.
const MAX_NAMED_CONTEXTS: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Reach {
    read_contexts: Vec<Which>,
    stored_contexts: Vec<Which>,
    changes_ctx: bool,
    cites: bool,
    asks_models: bool,
    reads_budget: bool,
    sets_backend: bool,
}

/// What is known of a cell before it runs.
#[derive(Default)]
pub struct CellCode {
    reach: Reach,
    /// What later cells can reach through the functions and objects that this one leaves behind.
    lasting_reach: Reach,
    code: String,
}

/// What the cells of one context have left behind.
#[derive(Default)]
pub(super) struct History {
    lasting_reach: Reach,
    restored: Restored,
}

/// The variables that came back from saved work. Each may be a function whose code was never seen.
#[derive(Default)]
pub(super) enum Restored {
    #[default]
    Nothing,
    Names(HashSet<String>),
    /// The context is still to be restored.
    Unknown,
}

impl Reach {
    fn anything() -> Self {
        Self {
            read_contexts: vec![Which::All],
            stored_contexts: vec![Which::All],
            changes_ctx: true,
            cites: true,
            asks_models: true,
            reads_budget: true,
            sets_backend: true,
        }
    }

    /// `context` is what the first argument may name.
    fn add_helper(&mut self, name: &str, context: impl FnOnce() -> Which) {
        match name {
            "get_context" => add_context(&mut self.read_contexts, context()),
            "put_context" => add_context(&mut self.stored_contexts, context()),
            "sql" => add_context(&mut self.read_contexts, Which::All),
            "ctx_set" | "ctx_append" | "ctx_reset" => self.changes_ctx = true,
            "cite" => self.cites = true,
            "budget" | "get_config" => self.reads_budget = true,
            "set_backend" => self.sets_backend = true,
            _ if name.starts_with("sub_query") || name.starts_with("sub_aleph") => self.asks_models = true,
            _ => {}
        }
    }

    fn add(&mut self, other: &Self) {
        for context in &other.read_contexts {
            add_context(&mut self.read_contexts, context.clone());
        }
        for context in &other.stored_contexts {
            add_context(&mut self.stored_contexts, context.clone());
        }
        self.changes_ctx |= other.changes_ctx;
        self.cites |= other.cites;
        self.asks_models |= other.asks_models;
        self.reads_budget |= other.reads_budget;
        self.sets_backend |= other.sets_backend;
    }

    /// Adds the claims of a cell on the context `id` that has this reach.
    pub fn declare(self, id: &str, access: &mut Access) {
        for context in self.read_contexts {
            access.opens(context);
        }
        for context in self.stored_contexts {
            match context {
                Which::All => access.writes(Resource::ContextList),
                Which::One(_) => access.adds_to(Resource::ContextList),
            };
            access.writes(Part::Text.of(context));
        }
        if self.changes_ctx {
            access.writes(Part::Text.of(id));
        }
        if self.cites {
            access.writes(Part::Evidence.of(id));
        }
        if self.asks_models {
            access.asks_models();
        }
        if self.reads_budget {
            access.reads(Resource::Budget).reads(Resource::Backend);
        }
        if self.sets_backend {
            access.writes(Resource::Backend);
        }
    }
}

fn add_context(contexts: &mut Vec<Which>, context: Which) {
    if contexts.len() >= MAX_NAMED_CONTEXTS {
        *contexts = vec![Which::All];
    } else if !contexts.contains(&context) {
        contexts.push(context);
    }
}

impl CellCode {
    pub fn of(code: &str) -> Self {
        let Some(tokens) = tokens(code).filter(|tokens| !is_reflective(tokens)) else {
            return Self { reach: Reach::anything(), lasting_reach: Reach::anything(), code: String::new() };
        };
        let mut cell = Self { code: code.to_owned(), ..Self::default() };
        for (at, token) in tokens.iter().enumerate() {
            match token {
                Token::Word(name) => cell.add_name(name, &tokens[at + 1..]),
                Token::String(text) => cell.add_code_in_string(text),
                _ => {}
            }
        }
        if binds(&tokens, CONTEXT_VARIABLE) {
            cell.reach.changes_ctx = true;
        }
        // `ctx` may now be a list or a dict, which later cells can change under any name.
        cell.lasting_reach.changes_ctx |= cell.reach.changes_ctx;
        if defers_code(&tokens) {
            cell.lasting_reach.add(&cell.reach);
        }
        cell
    }

    /// A cell that also runs a recipe, which is written as this JSON or Python `source`.
    pub fn with_recipe(mut self, source: &str) -> Self {
        self.reach.asks_models = true;
        self.reach.cites = true;
        // A step may store its value under that name.
        if words(source).any(|word| word == CONTEXT_VARIABLE) {
            self.reach.changes_ctx = true;
            self.lasting_reach.changes_ctx = true;
        }
        self
    }

    fn add_name(&mut self, name: &str, following: &[Token<'_>]) {
        self.reach.add_helper(name, || first_argument(following));
        let is_called = following.first() == Some(&Token::Open('('));
        if !is_called {
            // It may be given another name, and be called later.
            self.lasting_reach.add_helper(name, || Which::All);
        }
    }

    /// An f-string holds code, and some libraries evaluate a plain string.
    fn add_code_in_string(&mut self, text: &str) {
        for (at, _) in text.match_indices('(') {
            if let Some(name) = words(text[..at].trim_end()).next_back() {
                self.reach.add_helper(name, || Which::All);
            }
        }
        self.reach.changes_ctx |= text.contains(":=") && text.contains(CONTEXT_VARIABLE);
    }
}

impl History {
    /// `has_changed_ctx` says that saved work left something other than the loaded text in `ctx`.
    pub fn new(restored: Restored, has_changed_ctx: bool) -> Self {
        Self { lasting_reach: Reach { changes_ctx: has_changed_ctx, ..Reach::default() }, restored }
    }

    pub fn awaits_restoring(&self) -> bool {
        matches!(self.restored, Restored::Unknown)
    }

    /// Takes over what is known of the context now that it has been restored.
    pub fn add_restored(&mut self, restored: Self) {
        self.lasting_reach.add(&restored.lasting_reach);
        self.restored = restored.restored;
    }

    /// The reach of the next cell, which becomes part of the history.
    pub fn add_cell(&mut self, cell: CellCode) -> Reach {
        self.lasting_reach.add(&cell.lasting_reach);
        match &self.restored {
            Restored::Unknown => return Reach::anything(),
            // The cell may call a restored function, and may also keep it under a new name.
            Restored::Names(names) if words(&cell.code).any(|word| names.contains(word)) => {
                self.lasting_reach = Reach::anything();
            }
            Restored::Names(_) | Restored::Nothing => {}
        }
        let mut reach = cell.reach;
        reach.add(&self.lasting_reach);
        reach
    }
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_in_word(character))
}

fn is_reflective(tokens: &[Token<'_>]) -> bool {
    let is_reflective_name = |token: &Token<'_>| matches!(token, Token::Word(name) if REFLECTIVE_NAMES.contains(name));
    let reads_modules = tokens.windows(2).any(|pair| pair == [Token::Other('.'), Token::Word("modules")]);
    // Python reads a name by its normal form, which may be a helper's or `ctx`.
    let is_disguised = |token: &Token<'_>| matches!(token, Token::Word(name) if !is_nfkc(name));
    reads_modules || tokens.iter().any(is_disguised) || tokens.iter().any(is_reflective_name)
}

/// The context that a call names, if its first argument is a plain string.
fn first_argument(call: &[Token<'_>]) -> Which {
    match call {
        [Token::Open('('), Token::String(id), Token::Close | Token::Other(','), ..] if !id.contains('\\') => {
            Which::from(*id)
        }
        _ => Which::All,
    }
}

/// Whether some of the code may run after the cell has ended: a function, or a generator expression.
fn defers_code(tokens: &[Token<'_>]) -> bool {
    let mut brackets = Vec::new();
    for token in tokens {
        match token {
            Token::Word("def" | "lambda") => return true,
            Token::Word("for") if brackets.last() == Some(&'(') => return true,
            Token::Open(bracket) => brackets.push(*bracket),
            Token::Close => _ = brackets.pop(),
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_bind_ctx_is_seen() {
        let bindings = "ctx = 1; ctx += 'a'; ctx: str = 'a'; a = ctx = 1; a, ctx = b; (ctx,\n a) = b; [*ctx] = b; \
            print(ctx := 1); for a, ctx in b: pass; with a as ctx: pass; def ctx(): pass; del a, ctx; \
            from a import ctx; case [a, ctx]: pass; f'{(ctx := 1)}'; ctx_append('a'); ctx \\\n = 1; ctx >>= 1; \
            globals()['c' + 'tx'] = 1; if a: ctx = 1; ｃｔｘ = 1; 'unclosed";
        for code in bindings.split("; ") {
            assert!(CellCode::of(code).reach.changes_ctx, "{code}");
        }
    }

    #[test]
    fn reading_ctx_does_not_change_it() {
        let readings = "n = len(ctx); ctx.count('a'); ctx[:5] == 'a'; re.findall('=', ctx, flags=re.M); ctx == 'a'; \
            for a in ctx: pass; sql('SELECT a FROM ctx WHERE b = 1'); a  # ctx = 1; print(ctx, end=''); ctx";
        for code in readings.split("; ") {
            assert!(!CellCode::of(code).reach.changes_ctx, "{code}");
        }
    }

    #[test]
    fn a_helper_outlasts_its_cell_only_in_a_function_or_under_another_name() {
        let is_lasting = |code| CellCode::of(code).lasting_reach.cites;
        assert!(is_lasting("def f(): cite('a')"));
        assert!(is_lasting("f = cite"));
        assert!(is_lasting("g = (cite(a) for a in b)"));
        assert!(!is_lasting("[cite(a) for a in b]"));
    }
}
