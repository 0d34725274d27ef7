//! The converter, through the documents that the AWS CLI prints.

mod clusters;
mod groups;
mod input;
mod machines;
mod properties;
mod scripts;
mod support;
mod tags;
mod user_data;
mod way_back;
