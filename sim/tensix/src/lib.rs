//! The Tensix coprocessor: three instruction threads in front of units that run concurrently.

mod adc;

mod config;

mod dst;

mod fpu;

mod pack;

mod rwc;

mod sfpu;

mod src;

mod unit;

mod unpack;

pub use unit::Stall;
