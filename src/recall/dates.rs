//! Finds the period that a query names, such as `7 May 2023`, `in June` or `yesterday`.

use std::ops::Range;

use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};

use crate::clock::DAY_MICROS;
use crate::input::time::without_ordinal;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// People tell of a thing for some days after it.
const TAIL_DAYS: f32 = 5.0;
/// A date with no year stands for that date in this many years up to now.
const GUESSED_YEARS: i16 = 10;

/// Stretches of Unix microseconds.
pub struct Period(Vec<Range<i64>>);

impl Period {
    /// 1 within the period, and falling to 0 over the days after it.
    pub fn closeness(&self, time: i64) -> f32 {
        let days_after = |range: &Range<i64>| (time - range.end).max(0) as f32 / DAY_MICROS as f32;
        let begun = self.0.iter().filter(|range| time >= range.start);
        begun.map(|range| 1.0 - days_after(range) / TAIL_DAYS).fold(0.0, f32::max)
    }

    /// [`closeness`](Self::closeness) to the day, for asking of very many times.
    pub fn by_day(&self) -> impl Fn(i64) -> f32 + use<> {
        let first = self.0.iter().map(|range| range.start).min().unwrap_or(0);
        let days = self.0.iter().map(|range| (range.end - first) / DAY_MICROS).max().unwrap_or(0)
            + TAIL_DAYS as i64
            + 1;
        let table =
            Vec::from_iter((0..days).map(|day| self.closeness(first + day * DAY_MICROS + DAY_MICROS / 2)));
        move |time| {
            table
                .get(((time - first).cast_unsigned() / DAY_MICROS.cast_unsigned()) as usize)
                .copied()
                .unwrap_or(0.0)
        }
    }

    /// Whether the period is so narrow that a memory in it answers the query for that alone.
    pub fn pinpoints(&self, time: i64) -> bool {
        matches!(&self.0[..], [only] if only.contains(&time) && only.end - only.start <= 32 * DAY_MICROS)
    }
}

pub fn named_in(query: &str, now: &ZonedDateTime) -> Option<Period> {
    let query = query.to_lowercase();
    let words: Vec<_> =
        query.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|it| !it.is_empty()).collect();
    let days = (0..words.len()).map(|at| days_at(&words, at, now.date())).find(|days| !days.is_empty())?;
    let micros =
        |date: Date| Some(date.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp().as_microsecond());
    Some(Period(days.into_iter().filter_map(|days| Some(micros(days.start)?..micros(days.end)?)).collect()))
}

/// The days named by the phrase around word `at`.
fn days_at(words: &[&str], at: usize, today: Date) -> Vec<Range<Date>> {
    let word = |offset: isize| {
        at.checked_add_signed(offset).and_then(|at| words.get(at)).copied().unwrap_or_default()
    };
    let day = |offset| without_ordinal(word(offset)).parse::<i8>().ok().filter(|day| (1..=31).contains(day));
    let year =
        |offset| word(offset).parse::<i16>().ok().filter(|year| (1970..=today.year() + 1).contains(year));
    let follows_preposition =
        ["in", "during", "of", "early", "late", "mid", "last", "this"].contains(&word(-1));

    let is_month =
        |name: &&str| *name == word(0) || (matches!(word(0).len(), 3 | 4) && name.starts_with(word(0)));
    if let Some(month) = MONTHS.iter().position(is_month) {
        let day = day(-1).or(day(1)).or(day(-2).filter(|_| word(-1) == "of"));
        let year = year(1).or(year(2));
        if day.is_none() && year.is_none() && !follows_preposition {
            return Vec::new();
        }
        let years = year.map_or(today.year() - GUESSED_YEARS..=today.year(), |year| year..=year);
        let starts = years.filter_map(|year| Date::new(year, month as i8 + 1, day.unwrap_or(1)).ok());
        return starts.map(|start| start..start + if day.is_some() { 1.day() } else { 1.month() }).collect();
    }

    let monday = today - today.weekday().to_monday_zero_offset().days();
    let (start, length) = match (word(-1), word(0)) {
        (_, "today") | ("this", "morning") => (Some(today), 1.day()),
        (_, "yesterday") | ("last", "night") => (Some(today - 1.day()), 1.day()),
        ("this", "week") => (Some(monday), 1.week()),
        ("last", "week") => (Some(monday - 1.week()), 1.week()),
        ("this", "month") => (Some(today.first_of_month()), 1.month()),
        ("last", "month") => (Some(today.first_of_month() - 1.month()), 1.month()),
        ("days", "ago") => (day(-2).map(|days| today - days.days()), 1.day()),
        (_, text) if text.len() == 10 => {
            (text.parse().ok().filter(|date: &Date| date.year() < 9999), 1.day())
        }
        _ => (year(0).filter(|_| follows_preposition).and_then(|year| Date::new(year, 1, 1).ok()), 1.year()),
    };
    start.map(|start| start..start + length).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(query: &str, day: &str) -> Option<bool> {
        let now: ZonedDateTime = "2027-01-06T10:00[UTC]".parse().unwrap();
        let noon: jiff::Timestamp = format!("{day}T12:00Z").parse().unwrap();
        named_in(query, &now).map(|period| period.closeness(noon.as_microsecond()) == 1.0)
    }

    #[test]
    fn a_query_names_days_months_and_years() {
        for (query, inside, outside) in [
            ("What broke on 7 May, 2023?", "2023-05-07", "2023-05-08"),
            ("the outage of Sept 3rd", "2025-09-03", "2025-09-02"),
            ("deploys in May 2023", "2023-05-31", "2024-05-01"),
            ("notes from 2026-11-30", "2026-11-30", "2026-12-01"),
            ("trips in 2023", "2023-12-31", "2022-12-31"),
            ("what did we do yesterday", "2027-01-05", "2027-01-06"),
            ("last week's work", "2026-12-28", "2027-01-04"),
        ] {
            assert_eq!((covers(query, inside), covers(query, outside)), (Some(true), Some(false)), "{query}");
        }
        for query in ["we may retry", "port 2023", "on 31 February 2023", "9999-12-31"] {
            assert_eq!(covers(query, "2023-05-07"), None, "{query}");
        }
    }
}
