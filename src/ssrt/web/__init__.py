"""`ssrt ui`: a page on this machine's loopback. It needs the `ui` extra."""
