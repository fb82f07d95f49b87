//! Mutates text that has a JSON object on each line. Changes to single bytes seldom get past the JSON parser.

use bstr::ByteSlice;
use fastrand::Rng;
use serde_json::{Value, json};

/// For `fuzz_mutator!`.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let mutated = if random.u8(..4) == 0 { None } else { mutate_lines(&data[..size], random) };
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn mutate_lines(data: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut lines: Vec<_> = data.lines_with_terminator().collect();
    let (at, other) = (random.choice(0..lines.len())?, random.choice(0..lines.len())?);
    let rewritten;
    match random.u8(..10) {
        0 => lines.swap(at, other),
        1 => lines.insert(at, lines[other]),
        2 => drop(lines.remove(at)),
        _ => {
            let (field, mut value) = split(lines[at])?;
            let mut donor = split(lines[other]).map_or_else(|| value.clone(), |(_, donor)| donor);
            change(pick(&mut value, random), pick(&mut donor, random).take(), random);
            rewritten = [field, value.to_string().as_bytes(), b"\n"].concat();
            lines[at] = &rewritten;
        }
    }
    Some(lines.concat())
}

/// What comes before the object, such as `data: `, and the object.
fn split(line: &[u8]) -> Option<(&[u8], Value)> {
    let (field, json) = line.split_at(line.find_byte(b'{')?);
    Some((field, serde_json::from_slice(json).ok()?))
}

fn pick<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|object| object.len())).unwrap_or(0);
    let Some(at) = random.choice(0..count).filter(|_| random.u8(..8) > 0) else { return value };
    match value {
        Value::Array(items) => pick(&mut items[at], random),
        Value::Object(fields) => pick(fields.values_mut().nth(at).unwrap(), random),
        leaf => leaf,
    }
}

fn change(value: &mut Value, donor: Value, random: &mut Rng) {
    match (value, donor) {
        (value @ Value::Number(_), _) if random.u8(..8) > 0 => {
            let edges = [json!(u32::MAX), json!(i64::MAX), json!(u64::MAX), json!(f64::MAX), json!(-1), json!(0.5)];
            *value = if random.bool() { random.u8(..24).into() } else { random.choice(edges).unwrap() };
        }
        (Value::String(text), _) if random.bool() => {
            let at = text.floor_char_boundary(random.usize(..=text.len()));
            let piece = random.choice(["", "é", "\0", "\n", "/..", "{", "}", "`", "</think>"]).unwrap();
            text.replace_range(at..if random.bool() { at } else { text.len() }, piece);
        }
        (Value::Bool(flag), _) => *flag = !*flag,
        (Value::Array(items), _) if !items.is_empty() && random.u8(..4) > 0 => {
            let (at, other) = (random.usize(..items.len()), random.usize(..items.len()));
            if random.bool() { items.insert(at, items[other].clone()) } else { drop(items.remove(at)) }
        }
        (Value::Object(fields), Value::Object(more)) => fields.extend(more),
        (Value::Object(fields), _) if random.bool() => fields.retain(|_, _| random.u8(..4) > 0),
        (value, donor) => *value = if random.u8(..4) == 0 { Value::Null } else { donor },
    }
}
