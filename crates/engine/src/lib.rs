//! The workflow format, its checker and the pure core that schedules steps.
