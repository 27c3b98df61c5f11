//! A definition that was read in BCS's older form can be written back.
