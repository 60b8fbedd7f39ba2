//! The data formats of L1, Src and Dst, and the conversions between them.
