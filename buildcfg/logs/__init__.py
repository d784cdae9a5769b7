"""An error line or a build log to its causes."""
