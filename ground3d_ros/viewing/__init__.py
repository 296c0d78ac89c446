"""Pictures of answers, and the browser page."""
