"""`ssrt ui`: a page on this machine's loopback, which needs the `ui` extra."""
