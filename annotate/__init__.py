"""Assignment, Label Studio, agreement, adjudication and live suggestions."""
