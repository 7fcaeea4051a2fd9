//! From a JSON value to one of our types.
//!
//! serde_json's own decoder compiles each struct twice, since it also takes a list for one, and has
//! a message for each way in which a field can be wrong. No caller needs either, and together they
//! take a twentieth of the binary.

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Visitor};
use serde_json::Value;
use std::fmt;

/// `None` if the value does not have the type's shape.
pub fn from_json<'a, T: Deserialize<'a>>(value: &'a Value) -> Option<T> {
    T::deserialize(Decoder(value)).ok()
}

/// A struct that is read from a JSON object, in which each field may be absent and then has its default.
/// It does what `#[serde(default)]` does, in a sixth of the code.
macro_rules! with_defaults {
    ($(#[$meta:meta])* $vis:vis struct $name:ident { $($(#[$each:meta])* $field_vis:vis $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        $vis struct $name { $($(#[$each])* $field_vis $field: $type,)* }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                let mut object = $crate::base::decode::Object::new(serde::Deserialize::deserialize(from)?);
                let mut this = Self::default();
                $(object.read(stringify!($field), &mut this.$field);)*
                object.finish().map(|()| this)
            }
        }
    };
}

pub(crate) use with_defaults;

/// What [`with_defaults`] reads from.
pub struct Object {
    json: Value,
    has_mismatch: bool,
}

impl Object {
    pub fn new(json: Value) -> Self {
        Self { has_mismatch: !json.is_object(), json }
    }

    #[inline(never)]
    pub fn read<T: de::DeserializeOwned>(&mut self, key: &str, field: &mut T) {
        match self.json.get(key).map(from_json) {
            Some(Some(value)) => *field = value,
            Some(None) => self.has_mismatch = true,
            None => {}
        }
    }

    pub fn finish<E: de::Error>(self) -> Result<(), E> {
        if self.has_mismatch { Err(E::custom(Mismatch)) } else { Ok(()) }
    }
}

/// For fields that are left out of the JSON while they have their default.
pub fn is_blank<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug)]
struct Mismatch;

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value is not of the expected type")
    }
}

impl std::error::Error for Mismatch {}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

struct Decoder<'a>(&'a Value);
struct Items<'a>(std::slice::Iter<'a, Value>);

struct Fields<'a> {
    rest: serde_json::map::Iter<'a>,
    /// That of the last key.
    value: &'a Value,
}

impl<'a> Decoder<'a> {
    fn fields(self) -> Result<Fields<'a>, Mismatch> {
        Ok(Fields { rest: self.0.as_object().ok_or(Mismatch)?.iter(), value: &Value::Null })
    }
}

/// Methods of `Deserializer` that take one kind of value, and so call one method of the visitor.
macro_rules! plain {
    ($take:ident, $visit:ident: $($method:ident)+) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            visitor.$visit(self.0.$take().ok_or(Mismatch)?)
        }
    )+};
}

impl<'a> de::Deserializer<'a> for Decoder<'a> {
    type Error = Mismatch;

    plain!(as_bool, visit_bool: deserialize_bool);
    plain!(as_u64, visit_u64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    plain!(as_i64, visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    plain!(as_str, visit_borrowed_str: deserialize_str deserialize_string deserialize_identifier);
    serde::forward_to_deserialize_any! { <V: Visitor<'a>> f32 f64 char bytes byte_buf unit unit_struct tuple_struct }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.0.deserialize_any(visitor).map_err(|_| Mismatch)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_seq(Items(self.0.as_array().ok_or(Mismatch)?.iter()))
    }

    fn deserialize_tuple<V: Visitor<'a>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let items = self.0.as_array().filter(|items| items.len() == length);
        visitor.visit_seq(Items(items.ok_or(Mismatch)?.iter()))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(self.fields()?)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_map(visitor)
    }

    /// A variant is its name, or an object with its name as the one key.
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match self.0.as_str() {
            Some(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            None => visitor.visit_enum(MapAccessDeserializer::new(self.fields()?)),
        }
    }
}

impl<'a> de::SeqAccess<'a> for Items<'a> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        self.0.next().map(|item| seed.deserialize(Decoder(item))).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

impl<'a> de::MapAccess<'a> for Fields<'a> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = value;
        seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        seed.deserialize(Decoder(self.value))
    }
}
