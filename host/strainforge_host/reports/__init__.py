"""Self-contained HTML reports. Each has a module here and a template in templates/."""
