//! Exact arithmetic on JSON numbers, where floats would call 0.07 no multiple of 0.01.

use std::cmp::Ordering;

/// `0.DIGITS × 10^magnitude`, with no zero at either end of the digits.
#[derive(Debug)]
pub struct Decimal {
    sign: i8,
    digits: String,
    magnitude: i64,
}

impl Decimal {
    /// Reads a valid JSON number.
    pub fn parse(number: &str) -> Self {
        const HUGE: i64 = 1 << 60;
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { -HUGE } else { HUGE });
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        if significant.is_empty() {
            return Self { sign: 0, digits: String::new(), magnitude: 0 };
        }
        Self {
            sign: if mantissa.starts_with('-') { -1 } else { 1 },
            digits: significant.trim_end_matches('0').into(),
            magnitude: significant.len() as i64 - fraction.len() as i64 + exponent.clamp(-HUGE, HUGE),
        }
    }

    /// The power of ten of the last digit.
    fn scale(&self) -> i64 {
        self.magnitude - self.digits.len() as i64
    }

    pub fn is_integer(&self) -> bool {
        self.scale() >= 0
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let size = (self.magnitude, &self.digits).cmp(&(other.magnitude, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }

    /// The digits, if this is positive and short enough to divide by.
    pub fn as_divisor(&self) -> Option<u64> {
        self.digits.parse().ok().filter(|_| self.sign > 0 && self.digits.len() <= 18)
    }

    pub fn is_multiple_of(&self, divisor: &Self) -> bool {
        let Some(modulus) = divisor.as_divisor() else { return false };
        let shift = self.scale() - divisor.scale();
        // A u64 has fewer than 64 factors of 2 or 5, so more zeros than that change nothing.
        let zeros = std::iter::repeat_n(0, shift.clamp(0, 64) as usize);
        let digits = self.digits.bytes().map(|digit| u64::from(digit & 0xf)).chain(zeros);
        self.sign == 0 || (shift >= 0 && digits.fold(0, |rest, digit| (rest * 10 + digit) % modulus) == 0)
    }

    /// The same text for equal numbers.
    pub fn canonical(&self) -> String {
        format!("{}{}e{}", if self.sign < 0 { "-" } else { "" }, self.digits, self.magnitude)
    }
}
