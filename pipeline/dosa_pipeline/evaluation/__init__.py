"""From stored fits to scores."""
