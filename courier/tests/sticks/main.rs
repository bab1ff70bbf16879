//! Real replicas and real folders, with the faults that sticks have.

mod carriage;
mod faults;
#[allow(dead_code, reason = "the tests of the sync crate use the rest")]
#[path = "../../../sync/tests/fleet/fleet.rs"]
mod fleet;
mod fuzz;
mod trust;
mod usb;
