//! The errands for an engine's containers.

use crate::base::decode::from_json;
use crate::base::error::Result;
use crate::engine::tending::Engine;
use crate::policy::{Answer, Current, Errand, Look, Tend};
use crate::protocol::to_json;
use crate::store::roster;
use serde_json::Value;

/// What a helper says of a cure that it has not begun.
const SKIPPED: &str = "skipped";

fn engine(current: &Current) -> Result<Engine<'_>> {
    let plan = current.plan.containers.as_ref().ok_or("no engine is configured")?;
    Ok(Engine { socket: &plan.socket, root: plan.root.as_deref() })
}

pub fn look(look: &Look, current: &Current) -> Result<Value> {
    Ok(to_json(&engine(current)?.look(look)?))
}

pub fn tend(tend: &Tend, current: &Current) -> Result<Value> {
    Ok(match tend {
        Tend::Container(cure, container) => {
            let is_begun = engine(current)?.cure(*cure, container)?;
            if is_begun { Value::Null } else { SKIPPED.into() }
        }
        Tend::TrimLogs => {
            engine(current)?.trim_logs();
            Value::Null
        }
        Tend::Recall => to_json(&roster::read(current.state_dir())?),
        Tend::Store(all) => roster::write(current.state_dir(), all)?.into(),
    })
}

pub fn read_answer(errand: Errand, value: &Value) -> Option<Answer> {
    Some(match value {
        _ if errand == Errand::Look => Answer::Sight(Box::new(from_json(value)?)),
        Value::Null => Answer::Done,
        _ if value == SKIPPED => Answer::Skipped,
        _ => Answer::Recalled(Box::new(from_json(value)?)),
    })
}
