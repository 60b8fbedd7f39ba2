//! The Vector Unit (SFPU).
