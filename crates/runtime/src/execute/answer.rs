//! Holding an agent's answer against the step's `output`.

use kapell_agents::Answer;
use kapell_engine::shape::Shape;
use serde_json::{Value, json};

use crate::library::{CallError, Context, Library, Review};

/// More faults than this do not help a model to mend them.
const MOST_FAULTS: usize = 20;

/// The shape that the model is asked for. Back ends want a record at the root.
pub fn asked_for(output: &Shape) -> Shape {
    match output {
        Shape::Record(_) | Shape::Named(_) if output.fields().is_some() => output.clone(),
        _ if output.fields().is_some() => output.bare().clone(),
        _ => Shape::record([("value", output.clone())]),
    }
}

/// The step's fields, and what is wrong with them.
pub fn review(
    answer: &Answer,
    shape: Option<&Shape>,
    library: &Library,
    context: &dyn Context,
) -> Result<(Value, Review), CallError> {
    let mut review = Review::default();
    let Some(shape) = shape else {
        review
            .errors
            .extend(answer.text.trim().is_empty().then(|| "the answer was empty".to_owned()));
        return Ok((json!({ "text": answer.text }), review));
    };
    let Some(value) = &answer.structured else {
        review.errors.push("there was no structured answer".to_owned());
        return Ok((json!({}), review));
    };
    let fit = shape.fit("answer", value);
    review.errors = fit.faults;
    if review.errors.is_empty() {
        for (name, part) in fit.named {
            let Some(named) = library.types.get(name) else { continue };
            let Review { errors, doubts } = (named.review)(context, part.clone())?;
            review.errors.extend(errors);
            review.doubts.extend(doubts);
        }
    }
    Ok((value.clone(), review))
}

pub fn bullets(faults: &[String]) -> String {
    kapell_base::text::first_few(faults.iter().cloned(), MOST_FAULTS)
        .iter()
        .map(|fault| format!("- {fault}"))
        .collect::<Vec<_>>()
        .join("\n")
}
