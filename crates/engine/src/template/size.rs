//! The limits that minijinja's fuel leaves open: how deep a syntax tree goes, and how large a lazy value turns out.

use minijinja::machinery::{Token, tokenize};
use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind};

use super::{Data, syntax};
use crate::limits::{DEEPEST_VALUE, LARGEST_VALUE, MOST_ELIFS, MOST_OPERATORS};

/// Refuses a source whose parsing would run out of stack. Its other faults are the parser's to report.
pub(crate) fn check_source(source: &str, is_expression: bool) -> Result<(), String> {
    // Each operator takes at least a byte.
    if source.len() <= MOST_OPERATORS {
        return Ok(());
    }
    let (mut operators, mut elifs) = (0, 0);
    for (token, _) in tokenize(source, is_expression, syntax()).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => operators = 0,
            Token::Ident("elif") => elifs += 1,
            Token::Ident("not" | "and" | "or" | "if" | "in" | "is")
            | Token::Plus
            | Token::Minus
            | Token::Mul
            | Token::Div
            | Token::FloorDiv
            | Token::Pow
            | Token::Mod
            | Token::Dot
            | Token::Tilde
            | Token::Pipe
            | Token::BracketOpen
            | Token::ParenOpen => operators += 1,
            _ => {}
        }
        if operators > MOST_OPERATORS {
            return Err(format!(
                "an expression has more than {MOST_OPERATORS} operators; split it with `{{% set %}}`"
            ));
        } else if elifs > MOST_ELIFS {
            return Err(format!(
                "the template has more than {MOST_ELIFS} `elif`; look the text up in a record"
            ));
        }
    }
    Ok(())
}

/// `[x] * n` costs no fuel until it is written out, so a value is measured before that.
pub(super) fn check_value(value: &Data) -> Result<(), Error> {
    let mut room = LARGEST_VALUE;
    measure(value, 0, &mut room).map_err(|reason| Error::new(ErrorKind::InvalidOperation, reason))
}

fn measure(value: &Data, depth: usize, room: &mut usize) -> Result<(), String> {
    /// Less than an item takes in memory, so that the steps of the longest `each` fit.
    const BYTES_OF_AN_ITEM: usize = 32;
    let size = BYTES_OF_AN_ITEM + value.as_str().map_or(0, str::len);
    *room = room.checked_sub(size).ok_or_else(|| {
        format!("its value is larger than {} MiB; keep the data in a file", LARGEST_VALUE >> 20)
    })?;
    let kind = value.kind();
    if !matches!(kind, ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) {
        return Ok(());
    } else if depth == DEEPEST_VALUE {
        return Err(format!("its value is nested more than {DEEPEST_VALUE} deep; flatten it"));
    }
    value.try_iter().into_iter().flatten().try_for_each(|item| match kind {
        ValueKind::Map => measure(&value.get_item(&item).unwrap_or_default(), depth + 1, room),
        _ => measure(&item, depth + 1, room),
    })
}
