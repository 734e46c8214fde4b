"""The safety filter, which knows no model, and the reasons for overriding a pilot."""
