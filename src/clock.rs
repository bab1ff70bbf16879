//! The time of a write.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;

pub const DAY_MICROS: i64 = 86_400_000_000;

/// Now, to the microsecond. Two calls in one microsecond still differ, so writes keep their order.
pub fn stamp() -> Timestamp {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let now = Timestamp::now().as_microsecond();
    // Only a near tie is broken: after the clock is set back, it is believed.
    let next = |last: i64| if (0..1_000_000).contains(&(last - now)) { last + 1 } else { now };
    let last = LAST.update(Ordering::Relaxed, Ordering::Relaxed, next);
    Timestamp::from_microsecond(next(last)).expect("the present is a valid time")
}

/// Unix seconds, as the fact routes give times.
pub fn epoch(time: Timestamp) -> f64 {
    time.as_microsecond() as f64 / 1e6
}
