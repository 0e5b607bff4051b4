"""What every folder shares: errors, files, progress, console output and report pages."""
