mod addresses;
mod encryption;
mod flat_attributes;
mod formats;
mod shortcuts;
