//! Generates the JSON schemas of tool arguments, and parses a model's arguments according to them.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ToolFailure;

/// The schema of `T`, without what costs tokens and tells a model nothing.
pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    if let Some(root) = schema.as_object_mut() {
        root.shift_remove("description");
    }
    simplify(&mut schema);
    schema
}

fn simplify(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, _| !matches!(key.as_str(), "title" | "format" | "default" | "minimum"));
    for key in ["type", "enum"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| !choice.is_null() && (key == "enum" || choice != "null"));
            if key == "type" && choices.len() == 1 {
                schema[key] = choices.remove(0);
            }
        }
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(simplify);
    }
    if let Some(items) = schema.get_mut("items") {
        simplify(items);
    }
}

/// The arguments of a call that are not in the tool's schema.
pub(crate) struct UnknownArguments {
    names: String,
    expected: String,
}

impl UnknownArguments {
    const MOST_NAMED: usize = 10;
    const LONGEST_NAME: usize = 100;

    fn find(arguments: &Value, schema: &Value) -> Option<Self> {
        let mut names = Vec::new();
        Self::collect(arguments, schema, "", &mut names);
        // Any call may say in `description` why it is made, which is shown to the user.
        names.retain(|name| name != "`description`");
        (!names.is_empty()).then(|| Self { names: names.join(", "), expected: expected_parameters(schema) })
    }

    fn collect(value: &Value, schema: &Value, parent: &str, names: &mut Vec<String>) {
        for item in value.as_array().into_iter().flatten() {
            Self::collect(item, &schema["items"], parent, names);
        }
        let Some((fields, known)) = value.as_object().zip(schema["properties"].as_object()) else { return };
        for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
            if let Some(property) = known.get(name) {
                Self::collect(field, property, &format!("{parent}{name}."), names);
            } else if names.len() < Self::MOST_NAMED {
                let name = format!("`{parent}{}`", &name[..name.floor_char_boundary(Self::LONGEST_NAME)]);
                names.extend(Some(name).filter(|name| !names.contains(name)));
            }
        }
    }

    pub(crate) fn refusal(self, tool: &str) -> ToolFailure {
        ToolFailure::new(format!("{tool} did not run: it has no parameter {}.", self.names)).with_hint(self.expected)
    }

    pub(crate) fn note(self, tool: &str) -> String {
        format!("{tool} has no parameter {}, and ran as if that had not been given. {}", self.names, self.expected)
    }
}

/// The arguments that the model wrote for `tool`, with aliases replaced and unambiguous mistakes corrected.
pub(crate) fn corrected(tool: &str, raw: &str, schema: &Value, aliases: &[(&str, &str)]) -> Result<Value, ToolFailure> {
    let raw = if raw.trim().is_empty() { "{}" } else { raw };
    let mut value: Value = serde_json::from_str(raw).map_err(|error| {
        let hint = if error.is_eof() {
            "They stop short, perhaps at the output limit. Send the call again, in smaller pieces if it is large."
        } else {
            "Send the call again with one valid JSON object."
        };
        ToolFailure::new(format!("{tool} did not run: its arguments are not valid JSON ({error}).")).with_hint(hint)
    })?;
    for (alias, name) in aliases {
        if let Some(fields) = value.as_object_mut().filter(|fields| fields.get(*name).is_none_or(Value::is_null))
            && let Some(given) = fields.shift_remove(*alias)
        {
            fields.insert((*name).to_owned(), given);
        }
    }
    coerce(&mut value, schema);
    Ok(value)
}

/// Reads the [`corrected`] arguments of `tool`.
pub(crate) fn parse<T: DeserializeOwned>(
    tool: &str,
    value: Value,
    schema: &Value,
) -> Result<(T, Option<UnknownArguments>), ToolFailure> {
    let invalid = |problem: String| {
        ToolFailure::new(format!("{tool} did not run: {problem}.")).with_hint(expected_parameters(schema))
    };
    if !value.is_object() {
        return Err(invalid("its arguments must be a JSON object".to_owned()));
    }
    let unknown = UnknownArguments::find(&value, schema);
    serde_path_to_error::deserialize(value).map(|args| (args, unknown)).map_err(|error| {
        // serde quotes the offending value, which may be a whole file.
        let problem = error.inner().to_string();
        let problem = &problem[..problem.floor_char_boundary(300)];
        invalid(match error.path().iter().next() {
            Some(_) => format!("`{}`: {problem}", error.path()),
            None => problem.to_owned(),
        })
    })
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
}

fn expected_parameters(schema: &Value) -> String {
    let describe = |(name, property): (&String, &Value)| {
        let optional = if is_required(schema, name) { "" } else { "?" };
        format!("{name}{optional}: {}", property["type"].as_str().unwrap_or("any"))
    };
    let all: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    format!("It takes {{{}}}.", all.join(", "))
}

/// Corrects unambiguous mistakes: a value sent inside a string, `5.0` for `5`, and `null` for an omitted argument.
fn coerce(value: &mut Value, schema: &Value) {
    let Some(wanted) = schema["type"].as_str() else { return };
    if let Some(text) = value.as_str() {
        let inner = match wanted {
            "boolean" => text.trim().to_lowercase().parse().ok().map(Value::Bool),
            "integer" | "number" => text.trim().parse().ok().map(Value::Number),
            "array" => serde_json::from_str(text).ok().map(Value::Array),
            "object" => serde_json::from_str(text).ok().map(Value::Object),
            _ => None,
        };
        if let Some(inner) = inner {
            *value = inner;
        }
    }
    match value {
        Value::Number(number) if wanted == "integer" && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) => fields.retain(|name, field| {
            let property = &schema["properties"][name];
            coerce(field, property);
            let refuses_null = property["type"].as_str().is_some_and(|kind| kind != "null");
            !(field.is_null() && refuses_null && !is_required(schema, name))
        }),
        _ => {}
    }
}
