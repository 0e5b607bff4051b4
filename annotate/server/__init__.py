"""The private Label Studio that mieds starts, with its accounts and roles."""
