//! Reads a time as programs and people write it. One that names no zone is UTC, so that every machine
//! reads a file alike.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

/// A point in time, and whether it was written as a whole day.
#[derive(Clone, Copy, Debug)]
pub struct When {
    pub start: Timestamp,
    whole_day: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TimeError {
    #[error("it could be day/month or month/day; write it as YYYY-MM-DD")]
    Ambiguous,
    #[error("it is not a time; write it like 2027-01-31 or 2027-01-31T09:30:00Z")]
    Unreadable,
}

/// With `/`, `.`, `-` and `,` turned into spaces.
const DATE_FORMS: &[&str] =
    &["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y"];
const TIME_FORMS: &[&str] = &["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

impl When {
    /// The last microsecond that the text covers.
    pub fn end(self) -> Timestamp {
        let length =
            SignedDuration::from_micros(if self.whole_day { crate::clock::DAY_MICROS - 1 } else { 0 });
        self.start.checked_add(length).unwrap_or(Timestamp::MAX)
    }
}

impl FromStr for When {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        let exact = text.parse().ok().or_else(|| from_epoch(text));
        let exact = exact.or_else(|| jiff::fmt::rfc2822::parse(text).ok().map(|zoned| zoned.timestamp()));
        if let Some(start) = exact {
            return Ok(Self { start, whole_day: false });
        }
        // The time of day starts with the digits before the first colon.
        let before_time =
            text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()));
        let (date, time) = text.split_at(before_time.map_or(text.len(), str::len));
        let date = date.strip_suffix(['T', 't']).filter(|_| !time.is_empty()).unwrap_or(date);
        let date = read_date(date.trim_end().trim_end_matches(" at"))?;
        let (time_of_day, offset) = read_time(time).ok_or(TimeError::Unreadable)?;
        let start = TimeZone::fixed(offset).to_timestamp(date.to_datetime(time_of_day));
        Ok(Self { start: start.map_err(|_| TimeError::Unreadable)?, whole_day: time.is_empty() })
    }
}

/// Unix seconds or milliseconds. A number too small to be after 1973 is more likely something else.
fn from_epoch(text: &str) -> Option<Timestamp> {
    let micros = match text.parse::<f64>().ok()? {
        seconds @ 1e8..1e11 => seconds * 1e6,
        millis @ 1e11..1e13 => millis * 1e3,
        _ => return None,
    };
    Timestamp::from_microsecond(micros.round() as i64).ok()
}

fn read_date(text: &str) -> Result<Date, TimeError> {
    if let Ok(date) = text.parse() {
        return Ok(date);
    }
    let is_weekday = |word: &&str| ["%A", "%a"].iter().any(|form| BrokenDownTime::parse(form, word).is_ok());
    let words = text.split([' ', '/', '.', '-', ',']).filter(|word| !word.is_empty() && !is_weekday(word));
    let spaced = words.map(without_ordinal).collect::<Vec<_>>().join(" ");
    let dates = DATE_FORMS.iter().filter_map(|form| Date::strptime(form, &spaced).ok());
    let mut dates = dates.filter(|date| date.year() >= 1000);
    let first = dates.next().ok_or(TimeError::Unreadable)?;
    // Dotted dates put the day first wherever they are used.
    if text.contains('.') || dates.all(|other| other == first) {
        Ok(first)
    } else {
        Err(TimeError::Ambiguous)
    }
}

/// `7th` as `7`.
pub fn without_ordinal(word: &str) -> &str {
    let number = ["st", "nd", "rd", "th"].iter().find_map(|suffix| word.strip_suffix(suffix));
    number.filter(|number| number.parse::<u8>().is_ok()).unwrap_or(word)
}

fn read_time(text: &str) -> Option<(Time, Offset)> {
    if text.is_empty() {
        return Some((Time::midnight(), Offset::UTC));
    }
    TIME_FORMS.iter().find_map(|form| {
        let (parts, length) = BrokenDownTime::parse_prefix(form, text).ok()?;
        let offset = match text[length..].trim().trim_start_matches("UTC").trim_start_matches("GMT") {
            "" | "Z" | "z" => Offset::UTC,
            zone => ["%z", "%:z"].iter().find_map(|form| BrokenDownTime::parse(form, zone).ok()?.offset())?,
        };
        Some((parts.to_time().ok()?, offset))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, TimeError> {
        text.parse::<When>().map(|when| when.start.to_string())
    }

    #[test]
    fn many_spellings_give_one_time() {
        for text in [
            "2023-05-28T13:56:00Z",
            "2023-05-28T15:56:00+02:00",
            "2023-05-28 13:56",
            "2023-05-28T13:56:00.000",
            "2023-05-28 13:56:00 UTC",
            "2023-05-28 15:56:00 +0200",
            "2023/5/28 13:56:00",
            "5/28/2023 1:56 PM",
            "28/05/2023 13:56",
            "28.05.2023 13:56",
            "Sunday, May 28th, 2023 at 1:56 pm",
            "Sun, 28 May 2023 13:56:00 GMT",
            "1685282160",
            "1685282160000",
        ] {
            assert_eq!(read(text).as_deref(), Ok("2023-05-28T13:56:00Z"), "{text}");
        }
        for text in ["2023-01-08", "20230108", "8 January 2023", "jan 8, 2023", "08-Jan-2023", "8.1.2023"] {
            assert_eq!(read(text).as_deref(), Ok("2023-01-08T00:00:00Z"), "{text}");
        }
    }

    #[test]
    fn a_doubtful_time_is_refused() {
        assert_eq!(read("05/08/2023"), Err(TimeError::Ambiguous));
        for text in ["soon", "45054", "28/05/23", "2023-02-30", "2023-05-28 13:56 PST"] {
            assert_eq!(read(text), Err(TimeError::Unreadable), "{text}");
        }
    }
}
