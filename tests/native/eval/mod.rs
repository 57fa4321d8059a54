mod approvals;
mod credentials;
mod figures;
mod harness;
mod reading;
mod reports;
mod running;
mod tables;
