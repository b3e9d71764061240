mod addresses;
mod flat_attributes;
mod formats;
mod shortcuts;
