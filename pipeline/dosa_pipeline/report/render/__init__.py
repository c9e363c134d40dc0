"""Documents, and how they become pages, figures and tables."""
