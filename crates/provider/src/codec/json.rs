//! Lenient JSON types that borrow from a stream's events. Servers may put any type in any field, so a value of an
//! unexpected type is treated as absent.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A type that can be deserialised from any JSON value. A value that it cannot use gives the default.
trait Lenient<'de>: Default {
    fn from_text(_: Cow<'de, str>) -> Self {
        Self::default()
    }

    fn from_count(_: u64) -> Self {
        Self::default()
    }

    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Self::default())
    }

    fn from_seq<A: SeqAccess<'de>>(seq: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(seq).map(|_| Self::default())
    }
}

struct Any<T>(PhantomData<T>);

impl<'de, T: Lenient<'de>> Visitor<'de> for Any<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<T, E> {
        Ok(T::from_text(Cow::Borrowed(text)))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        Ok(T::from_text(Cow::Owned(text.to_owned())))
    }

    fn visit_u64<E: Error>(self, count: u64) -> Result<T, E> {
        Ok(T::from_count(count))
    }

    fn visit_f64<E: Error>(self, count: f64) -> Result<T, E> {
        Ok(T::from_count(count as u64))
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_bool<E: Error>(self, _: bool) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        T::from_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<T, A::Error> {
        T::from_seq(seq)
    }
}

macro_rules! deserialize_leniently {
    ($name:ty, $($generics:tt)*) => {
        impl<$($generics)*> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Any(PhantomData))
            }
        }
    };
}

/// A string, which is empty if absent.
#[derive(Default, derive_more::Deref)]
#[deref(forward)]
pub(super) struct Str<'a>(Cow<'a, str>);

impl Str<'_> {
    pub(super) fn or<'s>(&'s self, other: &'s str) -> &'s str {
        if self.is_empty() { other } else { self }
    }
}

impl<'de: 'a, 'a> Lenient<'de> for Str<'a> {
    fn from_text(text: Cow<'de, str>) -> Self {
        Self(text)
    }
}
deserialize_leniently!(Str<'a>, 'de: 'a, 'a);

/// A whole number, even if sent as a string.
#[derive(Clone, Copy, Default)]
pub(super) struct Count(pub(super) Option<u64>);

impl Count {
    pub(super) fn get(self) -> u64 {
        self.0.unwrap_or(0)
    }
}

impl Lenient<'_> for Count {
    fn from_text(text: Cow<'_, str>) -> Self {
        Self(text.parse().ok())
    }

    fn from_count(count: u64) -> Self {
        Self(Some(count))
    }
}
deserialize_leniently!(Count, 'de);

#[derive(Default)]
pub(super) struct Object<T>(pub(super) Option<T>);

impl<T: Default> Object<T> {
    pub(super) fn get(self) -> T {
        self.0.unwrap_or_default()
    }
}

impl<'de, T: Deserialize<'de> + Default> Lenient<'de> for Object<T> {
    fn from_map<A: MapAccess<'de>>(map: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|object| Self(Some(object)))
    }
}
deserialize_leniently!(Object<T>, 'de, T: Deserialize<'de> + Default);

/// The objects in an array.
#[derive(Default)]
pub(super) struct List<T>(pub(super) Vec<T>);

impl<'de, T: Deserialize<'de> + Default> Lenient<'de> for List<T> {
    fn from_seq<A: SeqAccess<'de>>(mut seq: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(Object(item)) = seq.next_element()? {
            items.extend(item);
        }
        Ok(Self(items))
    }
}
deserialize_leniently!(List<T>, 'de, T: Deserialize<'de> + Default);

/// The first object in an array. Unlike [`List`], it needs no allocation.
#[derive(Default)]
pub(super) struct First<T>(pub(super) T);

impl<'de, T: Deserialize<'de> + Default> Lenient<'de> for First<T> {
    fn from_seq<A: SeqAccess<'de>>(mut seq: A) -> Result<Self, A::Error> {
        while let Some(Object(item)) = seq.next_element()? {
            if let Some(first) = item {
                return IgnoredAny.visit_seq(seq).map(|_| Self(first));
            }
        }
        Ok(Self::default())
    }
}
deserialize_leniently!(First<T>, 'de, T: Deserialize<'de> + Default);

/// A field that is a string on some servers or events, and structured on others.
#[derive(Default)]
pub(super) struct TextOr<'a, T> {
    pub(super) text: Str<'a>,
    pub(super) other: T,
}

impl<'de: 'a, 'a, T: Lenient<'de>> Lenient<'de> for TextOr<'a, T> {
    fn from_text(text: Cow<'de, str>) -> Self {
        Self { text: Str(text), other: T::default() }
    }

    fn from_seq<A: SeqAccess<'de>>(seq: A) -> Result<Self, A::Error> {
        Ok(Self { text: Str::default(), other: T::from_seq(seq)? })
    }
}
deserialize_leniently!(TextOr<'a, List<T>>, 'de: 'a, 'a, T: Deserialize<'de> + Default);

/// Parses a field that was kept as raw JSON because most events lack it.
pub(super) fn object<'a, T: Deserialize<'a> + Default>(raw: Option<&'a RawValue>) -> serde_json::Result<T> {
    serde_json::from_str(raw.map_or("null", RawValue::get)).map(Object::get)
}

/// The text of a call's arguments, whether they came as a string or as an object.
pub(super) fn arguments(raw: Option<&RawValue>) -> Cow<'_, str> {
    let Some(raw) = raw.map(RawValue::get) else { return Cow::Borrowed("") };
    if raw.starts_with('"') { serde_json::from_str::<Str<'_>>(raw).unwrap_or_default().0 } else { Cow::Borrowed(raw) }
}
