"""From a log of events to one row for each customer, caller or user."""
