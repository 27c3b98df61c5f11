//! The client's errors name the cause and the next step.
