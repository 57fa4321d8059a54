mod approvals;
mod figures;
mod harness;
mod reading;
mod reports;
mod running;
mod tables;
