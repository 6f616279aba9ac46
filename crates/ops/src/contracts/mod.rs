//! `map` and `impact`: what the index knows about contracts.
