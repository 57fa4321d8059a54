//! Exact amounts of US dollars.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const PICOS_PER_DOLLAR: u128 = 1_000_000_000_000;

/// Pico-dollars. Users see a number of dollars; arithmetic never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "declarations", derive(ts_rs::TS, schemars::JsonSchema))]
#[cfg_attr(feature = "declarations", ts(type = "number", rename = "Usd"), schemars(with = "f64"))]
pub struct Money(pub u128);

impl Money {
    pub const ZERO: Self = Self(0);

    /// Reads the decimal that was written, not the binary fraction nearest to it.
    pub fn from_usd(dollars: f64) -> Option<Self> {
        let shortest = dollars.abs().to_string();
        let (whole, fraction) = shortest.split_once('.').unwrap_or((&shortest, ""));
        let tenths_of_picos: u128 = format!("{whole}{fraction:0<13.13}").parse().ok()?;
        (dollars >= 0.0).then_some(Self(tenths_of_picos.saturating_add(5) / 10))
    }

    pub fn as_usd(self) -> f64 {
        if self.0 <= 1 << f64::MANTISSA_DIGITS {
            return self.0 as f64 / PICOS_PER_DOLLAR as f64;
        }
        // Converting and then dividing would round twice, and could miss the last digit.
        format!("{}e-12", self.0).parse().unwrap_or(f64::MAX)
    }

    pub fn saturating_sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Money {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let fraction = format!("{:012}", self.0 % PICOS_PER_DOLLAR);
        write!(out, "${}.{:0<2}", self.0 / PICOS_PER_DOLLAR, fraction.trim_end_matches('0'))
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_usd())
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_usd(f64::deserialize(deserializer)?)
            .ok_or_else(|| D::Error::custom("expected an amount in US dollars, zero or more"))
    }
}
