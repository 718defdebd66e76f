//! Comparing numbers by exact value, in time linear in their digits. Big-number libraries parse in quadratic time,
//! and a sender chooses the digits.

use std::cmp::Ordering;

/// `0.DIGITS × 10^exponent`, the digits having no zero at either end. Zero has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal {
    sign: i8,
    exponent: i128,
    digits: Vec<u8>,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Decimal> {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, i128::from(exponent.parse::<i64>().ok()?)),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        if ![whole, fraction].iter().all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())) {
            return None;
        }
        let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).skip_while(|digit| *digit == b'0').collect();
        let exponent = exponent + digits.len() as i128 - fraction.len() as i128;
        digits.truncate(digits.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 1));
        Some(if digits.is_empty() {
            Decimal { sign: 0, exponent: 0, digits }
        } else {
            Decimal { sign, exponent, digits }
        })
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Decimal) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { size.reverse() } else { size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Decimal) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
