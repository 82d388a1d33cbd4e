"""What every other package shares: errors, options, datasets and parallel work."""
